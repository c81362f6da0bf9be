#include "compose/arithmetic.h"

#include <cmath>

#include "compose/movement.h"

namespace clpace::compose {
namespace {

// Where a truncating division that left this remainder has rounded up.
Value rounded_up(Builder& b, Value remainder, Value divisor) {
  const Value exact = with_scalar(b, Fn::kEqual, remainder, 0);
  const Value same_sign = b.apply(
      Fn::kEqual, {with_scalar(b, Fn::kLess, remainder, 0), with_scalar(b, Fn::kLess, divisor, 0)});
  return b.apply(Fn::kNot, {b.apply(Fn::kOr, {exact, same_sign})});
}

}  // namespace

Value scalar_like(Builder& b, Value x, double value) {
  if (is_float(b.type(x))) return b.cast(b.scalar(static_cast<float>(value)), b.type(x));
  // An attribute may hold any float, and this cast saturates.
  if (!(std::abs(value) < 0x1p62)) return b.cast(b.scalar(static_cast<float>(value)), b.type(x));
  return b.scalar(static_cast<int64_t>(value), b.type(x));
}

Value with_scalar(Builder& b, Fn fn, Value x, double value) {
  return b.apply(fn, {x, scalar_like(b, x, value)});
}

Value floor_div(Builder& b, Value dividend, Value divisor) {
  const Value quotient = b.apply(Fn::kDiv, {dividend, divisor});
  if (is_float(b.type(quotient))) return b.apply(Fn::kFloor, {quotient});
  const Value remainder = b.apply(Fn::kRemainder, {dividend, divisor});
  return b.apply(Fn::kSelect, {rounded_up(b, remainder, divisor),
                               with_scalar(b, Fn::kSub, quotient, 1), quotient});
}

Value floor_mod(Builder& b, Value dividend, Value divisor) {
  const Value remainder = b.apply(Fn::kRemainder, {dividend, divisor});
  return b.apply(Fn::kSelect, {rounded_up(b, remainder, divisor),
                               b.apply(Fn::kAdd, {remainder, divisor}), remainder});
}

Value not_equal(Builder& b, Value x, Value y) {
  return b.apply(Fn::kNot, {b.apply(Fn::kEqual, {x, y})});
}

// Combines the halves of the axis until one element is left. That folds when x is a shape.
Value reduce_exactly(Builder& b, Value x, op::Reduce::Kind kind, int axis) {
  using Kind = op::Reduce::Kind;
  const Fn fn = kind == Kind::kProduct ? Fn::kMul
                : kind == Kind::kMax   ? Fn::kMax
                : kind == Kind::kMin   ? Fn::kMin
                                       : Fn::kAdd;
  std::vector<Value> odd_ones;
  for (int64_t size = b.shape(x)[axis]; size > 1; size /= 2) {
    const std::vector<Value> parts = split(b, x, axis, {size / 2, size / 2, size % 2});
    if (size % 2 == 1) odd_ones.push_back(parts[2]);
    x = b.apply(fn, {parts[0], parts[1]});
  }
  for (const Value odd : odd_ones) x = b.apply(fn, {x, odd});
  return x;
}

// Each round adds the sums so far, moved along by twice as much as in the round before.
Value cumulative_sum(Builder& b, Value x, int axis, bool exclusive, bool backwards) {
  const auto moved = [&](Value sums, int64_t distance) {
    Shape before(b.rank(sums), 0);
    Shape after = before;
    before[axis] = backwards ? -distance : distance;
    after[axis] = -before[axis];
    return pad_with(b, sums, before, after, scalar_like(b, sums, 0));
  };
  const int64_t size = b.shape(x)[axis];
  if (exclusive && size > 0) x = moved(x, 1);
  for (int64_t distance = 1; distance < size; distance *= 2) {
    x = b.apply(Fn::kAdd, {x, moved(x, distance)});
  }
  return x;
}

Value local_response_norm(Builder& b, Value x, int axis, const op::Slide& window, double alpha,
                          float bias, float beta) {
  const Value mean = as_height(b, b.apply(Fn::kMul, {x, x}), axis, [&](Value image) {
    return b.pool(image, {op::Pool::Kind::kAverageWithPadding, {window, op::Slide()}});
  });
  const Value base = with_scalar(b, Fn::kAdd, with_scalar(b, Fn::kMul, mean, alpha), bias);
  return b.apply(Fn::kMul, {x, with_scalar(b, Fn::kPow, base, -beta)});
}

}  // namespace clpace::compose
