#pragma once

#include "graph/tensor.h"

namespace clpace {

enum class Storage { kBuffer, kImage };

// A tensor in an image fills its texels in order, four elements to each, in lines of this many.
// kernels/cl/common.cl has the same number.
inline constexpr int64_t kImageWidth = 256;
inline int64_t image_line_bytes(DType type) {
  return 4 * kImageWidth * static_cast<int64_t>(size_of(type));
}

// value = (stored - zero_point) * scale
struct Quantization {
  float scale = 1;
  int zero_point = 0;
};

// How elements lie in device memory. Kernels never see this: Accessor hides it from them.
struct Format {
  DType type = DType::kF32;
  Storage storage = Storage::kBuffer;
  std::optional<Quantization> quantization;

  int64_t element_bytes() const { return static_cast<int64_t>(size_of(type)); }
  // The type of what is loaded and stored.
  DType value_type() const { return quantization ? DType::kF32 : type; }
};

// A block of device memory, and the first and last launch that touch it.
struct Tensor {
  // The nth kState is an input that takes the value of the nth kNextState, an output.
  enum class Role { kInput, kOutput, kScratch, kState, kNextState };

  Role role = Role::kScratch;
  Size bytes = 0;
  int first_launch = -1;
  int last_launch = -1;
  Format format;
  // For scratch that holds a kF32 value of the graph, that value.
  int float_value = -1;
};

}  // namespace clpace
