#include "compose/quantization.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/limits.h"

namespace clpace::compose {
namespace {

Value divided(Builder& b, Value x, Value scale) {
  // Multiplying is cheaper, but the reciprocal of a subnormal scale overflows.
  if (const auto known = b.known(scale)) {
    const std::vector<float> scales = expandable(*known).floats();
    if (std::all_of(scales.begin(), scales.end(), [](float s) { return std::isnormal(s); })) {
      return b.apply(Fn::kMul, {x, b.apply(Fn::kDiv, {b.scalar(1.0F), scale})});
    }
  }
  return b.apply(Fn::kDiv, {x, scale});
}

// stored - zero_point, as a float.
Value steps_from_zero(Builder& b, Value real, const Quantization& quantization) {
  const DType stored = quantization.stored;
  require(stored == DType::kI8 || stored == DType::kU8, "cannot quantize to ", name_of(stored));
  const float lowest = stored == DType::kI8 ? -128 : 0;
  const auto bound = [&](float level) {
    return b.apply(Fn::kSub, {b.scalar(level), quantization.zero_point});
  };
  const Value steps = b.apply(quantization.rounding, {divided(b, real, quantization.scale)});
  return b.apply(Fn::kMin, {b.apply(Fn::kMax, {steps, bound(lowest)}), bound(lowest + 255)});
}

}  // namespace

Value quantize(Builder& b, Value real, const Quantization& quantization) {
  const Value steps = steps_from_zero(b, real, quantization);
  return b.cast(b.apply(Fn::kAdd, {steps, quantization.zero_point}), quantization.stored);
}

Value dequantize(Builder& b, Value stored, const Quantization& quantization) {
  const Value steps = b.apply(Fn::kSub, {b.cast(stored, DType::kF32), quantization.zero_point});
  return b.apply(Fn::kMul, {steps, quantization.scale});
}

Value round_to_levels(Builder& b, Value real, const Quantization& quantization) {
  return b.apply(Fn::kMul, {steps_from_zero(b, real, quantization), quantization.scale});
}

}  // namespace clpace::compose
