#pragma once

#include "kernels/writer.h"

namespace clpace {

// Declares `in`, IMAGE_STRIDE, Y_STRIDE, X_STRIDE, and the divisors OUT_HEIGHT and OUT_WIDTH.
void write_image(KernelWriter& writer, const Operand& image, const Shape& output);

// Declares the same and the window: IN_HEIGHT, IN_WIDTH, TOP, LEFT, Y_STEP and Y_DILATION, and as
// constants WINDOW_HEIGHT and WINDOW_WIDTH. X_STEP and X_DILATION are constants if `fixed_columns`.
void write_window(KernelWriter& writer, const Operand& image, const op::Window& window,
                  const Shape& output, bool fixed_columns = false);

// Declares the window, `filter` and PAD_VALUE of a depthwise convolution.
void write_depthwise_window(KernelWriter& writer, const Task& task, bool fixed_columns);

}  // namespace clpace
