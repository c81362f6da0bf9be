#include "compose/quantization.h"

#include <algorithm>
#include <cstdint>

#include "compose/activations.h"
#include "compose/arithmetic.h"
#include "compose/movement.h"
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

std::optional<int> small_whole_number(const Builder& b, Value x) {
  const std::optional<Constant> known = b.known(x);
  if (!known || element_count(known->view.shape) != 1) return std::nullopt;
  const float number = known->floats()[0];
  if (number != std::floor(number) || std::abs(number) > UINT16_MAX) return std::nullopt;
  return static_cast<int>(number);
}

}  // namespace

Value per_channel(Builder& b, const std::vector<float>& numbers, Value x, int axis) {
  const Value vector = b.constant(Constant::of({static_cast<int64_t>(numbers.size())}, numbers));
  return along_axis(b, vector, x, axis);
}

Value stored_to_steps(Builder& b, Value stored, const Quantization& quantization) {
  return b.apply(Fn::kSub, {b.cast(stored, DType::kF32), quantization.zero_point});
}

Value steps_to_stored(Builder& b, Value steps, const Quantization& quantization) {
  return b.cast(b.apply(Fn::kAdd, {steps, quantization.zero_point}), quantization.stored);
}

Value steps_to_real(Builder& b, Value steps, const Quantization& quantization) {
  return b.apply(Fn::kMul, {steps, quantization.scale});
}

Value real_to_steps(Builder& b, Value real, const Quantization& quantization, Fn rounding) {
  return clamp_steps(b, b.apply(rounding, {divided(b, real, quantization.scale)}), quantization);
}

Value clamp_steps(Builder& b, Value steps, const Quantization& quantization, float low,
                  float high) {
  const DType stored = quantization.stored;
  require(is_narrow_integer(stored), "cannot quantize to ", name_of(stored));
  const Levels held = levels_of(stored);
  const Value lowest = stored_to_steps(b, b.scalar(held.low, stored), quantization);
  const Value highest = stored_to_steps(b, b.scalar(held.high, stored), quantization);
  const Value floor = clip(b, lowest, low, INFINITY);
  const Value ceiling = clip(b, highest, -INFINITY, high);
  steps = b.apply(Fn::kMin, {b.apply(Fn::kMax, {steps, floor}), ceiling});
  const std::optional<int> first = small_whole_number(b, floor);
  const std::optional<int> last = small_whole_number(b, ceiling);
  if (first && last && *first <= *last) b.promise_levels(steps, {1, *first, *last});
  return steps;
}

Value round_as_stored(Builder& b, Value steps, const Quantization& quantization) {
  const Value stored = b.apply(Fn::kAdd, {steps, quantization.zero_point});
  return stored_to_steps(b, b.apply(Fn::kRoundHalfAway, {stored}), quantization);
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

}  // namespace clpace::compose
