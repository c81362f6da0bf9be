#include "compose/attention.h"

#include "base/error.h"
#include "compose/movement.h"

namespace clpace::compose {

Value split_heads(Builder& b, Value x, int64_t heads) {
  const Shape shape = b.shape(x);
  require(shape.size() == 3 && heads > 0 && shape[2] % heads == 0, "the shape ", shape,
          " does not divide into ", heads, " heads");
  return b.transpose(b.reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

Value join_heads(Builder& b, Value x) {
  const Shape shape = b.shape(x);
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

void Attention::add_mask(Mask mask, std::optional<Value> operand) {
  mask.has_operand = operand.has_value();
  masks.push_back(mask);
  if (operand) mask_operands_.push_back(*operand);
}

Value Attention::of(Builder& b, Value queries, Value keys, Value values) const {
  std::vector<Value> operands = {queries, keys, values};
  operands.insert(operands.end(), mask_operands_.begin(), mask_operands_.end());
  return b.attention(*this, std::move(operands));
}

// With a pair on an axis of its own, swapping it is a view, and the whole turn is one launch.
Value rotate(Builder& b, Value heads, const Rotation& rotation) {
  const Shape shape = b.shape(heads);
  const Shape angles = b.shape(rotation.cosines);
  require(shape.size() == 4 && angles.size() == 3 && b.shape(rotation.sines) == angles &&
              (angles[0] == 1 || angles[0] == shape[0]) && angles[1] == shape[2] &&
              2 * angles[2] <= shape[3],
          "the angles ", angles, " do not fit the heads ", shape);
  const int64_t pairs = angles[2];
  const auto paired = [&](Value x, Shape sizes, int64_t across, int64_t along) {
    sizes.push_back(rotation.interleaved ? along : across);
    sizes.push_back(rotation.interleaved ? across : along);
    return b.reshape(x, sizes);
  };
  const auto factors = [&](Value x) { return paired(x, {angles[0], angles[1], 1}, 1, pairs); };

  const std::vector<Value> parts =
      split(b, b.transpose(heads, {0, 2, 1, 3}), 3, {2 * pairs, shape[3] - 2 * pairs});
  const Value x = paired(parts[0], {shape[0], shape[2], shape[1]}, 2, pairs);
  const Value swapped = reverse(b, x, rotation.interleaved ? -1 : -2);
  const Value signs = paired(b.constant(Constant::of({2}, std::vector{-1.0F, 1.0F})), {}, 2, 1);
  const Value across = b.apply(Fn::kMul, {swapped, factors(rotation.sines)});
  const Value turned = b.apply(Fn::kAdd, {b.apply(Fn::kMul, {x, factors(rotation.cosines)}),
                                          b.apply(Fn::kMul, {across, signs})});
  return b.transpose(b.concat({b.reshape(turned, b.shape(parts[0])), parts[1]}, 3), {0, 2, 1, 3});
}

Value checked_counts(Builder& b, Value counts, Size most) {
  return b.gather(b.progression(0, 1, most + 1, DType::kI32), counts, 0,
                  op::Gather::Negative::kOutOfRange);
}

}  // namespace clpace::compose
