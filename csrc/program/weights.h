#pragma once

#include <string>

#include "program/tensor.h"

namespace clpace {

// How a constant is rearranged for a kernel. All layouts but kDense take the weights of a product,
// [batch, batch, height, width, depth, columns], and cut the columns into panels, filled with
// zeros.
struct Packing {
  enum class Layout {
    kDense,
    // [panels, taps, depth rounded up to `step`, `width`]
    kPanels,
    // The same, with the 16 products of Winograd's F(2x2, 3x3) in place of the 9 taps.
    kWinograd,
    // For tensor cores whose warps take `step` columns each; see conv_tensor_core.cl.
    kFragments,
    // [panels of 16, steps of 16 depths, 32 lanes, 8]: as `mma` in ptx.cl takes its left operand.
    kLeftOperands,
    // [panels, taps, quads of depth, `width`, 4]
    kQuads,
    // [panels, `width`]: the sum of each column.
    kColumnSums,
    // The parts of a coded constant, each as [panels, depth / `step`, `width`]: words of `step`
    // unsigned codes, and a number for each block of `step`. See kernels/coded_matrix.h.
    kCodes,
    kScales,
    kZeroPoints,
  };

  // If it is quantized, the constant holds whole numbers and the scale is 1.
  Format format;
  Layout layout = Layout::kDense;
  int64_t width = 1;
  int64_t step = 1;

  int64_t bytes_for(const Shape& shape) const;
  std::vector<std::byte> pack(const Constant& source) const;
};

// One read-only buffer. Several constants may share it, so that they take one argument. They are
// packed only when it is uploaded.
struct Weights {
  struct Part {
    Constant source;
    Packing packing;
    int64_t offset = 0;
  };

  // Equal keys mean equal content, so programs can share one buffer.
  std::string key;
  int64_t bytes = 0;
  // Of the last part. An image has only one.
  Format format;
  std::vector<Part> parts;

  // Returns where the constant starts, in bytes.
  int64_t add(const Constant& source, const Packing& packing);
  std::vector<std::byte> content() const;
};

}  // namespace clpace
