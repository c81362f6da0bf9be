#include "tflite/quantized.h"

#include <algorithm>

#include "base/error.h"
#include "compose/arithmetic.h"
#include "compose/movement.h"

namespace clpace::tflite {

using compose::with_scalar;

Value per_level(Builder& b, Fn fn, Value x, const std::vector<float>& numbers, int axis) {
  const Value vector = b.constant(Constant::of({static_cast<int64_t>(numbers.size())}, numbers));
  return b.apply(fn, {x, compose::along_axis(b, vector, x, axis)});
}

Value clamp_steps(Builder& b, Value steps, const abi::Tensor& tensor, Range real) {
  const Levels levels = required_levels(tensor);
  const float lowest = tensor.type == abi::Type::kInt8 ? -128 : 0;
  std::vector<float> lows;
  std::vector<float> highs;
  for (const float zero_point : levels.zero_points) {
    lows.push_back(std::max(lowest - zero_point, std::round(real.low / levels.scales[0])));
    highs.push_back(std::min(lowest + 255 - zero_point, std::round(real.high / levels.scales[0])));
  }
  return per_level(b, Fn::kMin, per_level(b, Fn::kMax, steps, lows, levels.axis), highs,
                   levels.axis);
}

Value quantized_steps(Builder& b, Value real, const abi::Tensor& tensor) {
  Levels levels = required_levels(tensor);
  for (float& scale : levels.scales) {
    require(std::isnormal(scale), "the quantization scale is ", scale);
    scale = 1 / scale;
  }
  const Value steps = per_level(b, Fn::kMul, real, levels.scales, levels.axis);
  return clamp_steps(b, b.apply(Fn::kRoundHalfAway, {steps}), tensor);
}

Value round_as_stored(Builder& b, Value steps, const abi::Tensor& tensor) {
  const Levels levels = required_levels(tensor);
  const Value stored = per_level(b, Fn::kAdd, steps, levels.zero_points, levels.axis);
  const Value whole = b.apply(Fn::kRoundHalfAway, {stored});
  return per_level(b, Fn::kSub, whole, levels.zero_points, levels.axis);
}

// The products need 29 bits, so each factor is split into an upper and a lower part.
Value fixed_point_sum(Builder& b, const std::array<Term, 2>& terms) {
  constexpr int kLowerBits = 10;
  const float largest = std::max(std::abs(terms[0].factor), std::abs(terms[1].factor));
  require(std::isnormal(largest), "its scales are too far apart");
  const int shift = 20 - std::ilogb(largest);

  std::vector<Value> uppers;
  std::vector<Value> lowers;
  for (const Term& term : terms) {
    const float factor = std::ldexp(std::rint(std::ldexp(term.factor, shift)), -kLowerBits);
    uppers.push_back(with_scalar(b, Fn::kMul, term.steps, std::floor(factor)));
    lowers.push_back(with_scalar(b, Fn::kMul, term.steps, factor - std::floor(factor)));
  }
  const Value carry = b.apply(Fn::kFloor, {b.apply(Fn::kAdd, lowers)});
  const Value sum = b.apply(Fn::kAdd, {b.apply(Fn::kAdd, uppers), carry});
  const Value steps = with_scalar(b, Fn::kMul, sum, std::ldexp(1.0, kLowerBits - shift));
  return b.apply(Fn::kFloor, {with_scalar(b, Fn::kAdd, steps, 0.5)});
}

}  // namespace clpace::tflite
