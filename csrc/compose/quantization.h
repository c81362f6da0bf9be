#pragma once

#include <array>
#include <cmath>

#include "graph/builder.h"

// A quantized tensor is computed as its steps from the zero point. Those are small whole numbers,
// so floats hold them and their sums of products exactly. That matters because one step of
// difference early in a network changes roundings all through the rest of it.
namespace clpace::compose {

// real = (stored - zero_point) * scale. Both are kF32, and broadcast against the tensor.
struct Quantization {
  DType stored;
  Value scale;
  Value zero_point;
};

// One number for all of x, or one for each index of the axis, shaped to broadcast against x.
Value per_channel(Builder& b, const std::vector<float>& numbers, Value x, int axis);

Value stored_to_steps(Builder& b, Value stored, const Quantization& quantization);
Value steps_to_stored(Builder& b, Value steps, const Quantization& quantization);
Value steps_to_real(Builder& b, Value steps, const Quantization& quantization);
// The scaled numbers are rounded, raised to the lowest step and lowered to the highest, in turn.
Value real_to_steps(Builder& b, Value real, const Quantization& quantization, Fn rounding);

// Limits whole steps to what the stored type holds, and to a range of steps.
Value clamp_steps(Builder& b, Value steps, const Quantization& quantization, float low = -INFINITY,
                  float high = INFINITY);
// Whole steps, with ties going away from a stored 0, as in the CPU kernels that average.
Value round_as_stored(Builder& b, Value steps, const Quantization& quantization);

struct Term {
  Value steps;
  float factor;
};
// The sum of 8-bit steps in whole steps, with the factors rounded to 21 bits as XNNPACK's addition
// has them.
Value fixed_point_sum(Builder& b, const std::array<Term, 2>& terms);

}  // namespace clpace::compose
