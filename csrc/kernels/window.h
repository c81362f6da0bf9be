#pragma once

#include "kernels/writer.h"

namespace clpace {

// A Divisor that needs no argument.
inline constexpr const char* kDivisorOfOne = "(Divisor){1, 1, 0}";

// What image.cl declares.
void write_image(KernelWriter& writer, const View& image, const Shape& output);

// What window.cl declares. With `fixed_columns`, the step and the dilation across are compiled in,
// which lets the compiler see the loads that neighbouring windows share.
void write_window(KernelWriter& writer, const View& image, const op::Window& window,
                  const Shape& output, bool fixed_columns = false);

// What volume.cl adds to that.
void write_volume(KernelWriter& writer, const std::optional<op::Depth>& depth);

// The window, `load_input` and `load_filter` of a depthwise convolution.
void write_depthwise_window(KernelWriter& writer, const Task& task, bool fixed_columns,
                            LoadAs form = LoadAs::kValues);

}  // namespace clpace
