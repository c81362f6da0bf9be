#pragma once

#include <array>
#include <cmath>

#include "graph/builder.h"
#include "tflite/tensors.h"

// A quantized tensor is computed as its steps from the zero point. Those are small whole numbers,
// so floats hold them and their sums of products exactly. That matters because one step of
// difference early in a network changes roundings all through the rest of it.
namespace clpace::tflite {

// fn(x, numbers), with one number for all of x or one for each index of the axis.
Value per_level(Builder& b, Fn fn, Value x, const std::vector<float>& numbers, int axis);

struct Range {
  float low = -INFINITY;
  float high = INFINITY;
};

// Limits whole steps to what the tensor can hold, and to a range of real numbers.
Value clamp_steps(Builder& b, Value steps, const abi::Tensor& tensor, Range real = {});
// The steps in which the tensor holds these real numbers.
Value quantized_steps(Builder& b, Value real, const abi::Tensor& tensor);
// Whole steps, with ties going away from a stored 0, as in the CPU kernels that average.
Value round_as_stored(Builder& b, Value steps, const abi::Tensor& tensor);

struct Term {
  Value steps;
  float factor;
};

// The sum in whole steps, with the factors rounded to 21 bits as XNNPACK's addition has them.
Value fixed_point_sum(Builder& b, const std::array<Term, 2>& terms);

}  // namespace clpace::tflite
