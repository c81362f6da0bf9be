#pragma once

#include "kernels/writer.h"

namespace clpace {

// What image.cl declares.
void write_image(KernelWriter& writer, const View& image, const Shape& output);

// What window.cl declares. With `fixed_columns`, the step and the dilation across are compiled in,
// which lets the compiler see the loads that neighbouring windows share.
void write_window(KernelWriter& writer, const View& image, const op::Window& window,
                  const Shape& output, bool fixed_columns = false);

// The window, `load_input` and `load_filter` of a depthwise convolution.
void write_depthwise_window(KernelWriter& writer, const Task& task, bool fixed_columns,
                            LoadAs form = LoadAs::kValues);

}  // namespace clpace
