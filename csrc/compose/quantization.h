#pragma once

#include "graph/builder.h"

namespace clpace::compose {

// real = (stored - zero_point) * scale. Both are kF32 and broadcast against the tensor: scalars, or
// one per channel through along_axis().
struct Quantization {
  DType stored;  // kI8, kU8, or for dequantize() any integer type
  Value scale;
  Value zero_point;
  Fn rounding = Fn::kRoundHalfEven;
};

Value quantize(Builder& b, Value real, const Quantization& quantization);
Value dequantize(Builder& b, Value stored, const Quantization& quantization);
// dequantize(quantize(real)) in fewer steps, without leaving floating point.
Value round_to_levels(Builder& b, Value real, const Quantization& quantization);

}  // namespace clpace::compose
