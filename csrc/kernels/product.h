#pragma once

#include "kernels/writer.h"

namespace clpace {

// A convolution or a matrix multiplication, seen as `batches` products of a [rows, taps * depth]
// matrix of pixels and a [taps * depth, columns] matrix of weights. A grouped convolution has one
// batch for each group.
struct Product {
  // Nothing for other tasks, and for depthwise convolutions.
  static std::optional<Product> of(const Task& task);

  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t taps = 1;
  int64_t depth = 1;

  // Set unless each row is just one pixel's channels.
  std::optional<op::Conv> window;
  // Two axes of batches lead each view.
  Operand pixels;   // [.., images, height, width, depth]
  Operand weights;  // [.., height, width, depth, columns]; a constant's own view agrees
  Shape output_shape;
  Task task;  // whose output is viewed in the same way

  // Declares what product.cl needs, and the output.
  void write(KernelWriter& writer) const;

  // The weights as [batches, panels, taps, depth, panel_width], with the depth rounded up to a
  // multiple of `depth_step` and zeros filling the gaps.
  std::vector<float> weight_panels(int64_t panel_width, int64_t depth_step) const;
  // Declares `weights`, as vectors of `vector_width`, and WEIGHTS(vector) to make one floats.
  void write_weight_panels(KernelWriter& writer, int64_t panel_width, int64_t depth_step,
                           int vector_width, bool half) const;
  // For weights that are only known at run time.
  void write_strided_weights(KernelWriter& writer) const;
};

}  // namespace clpace
