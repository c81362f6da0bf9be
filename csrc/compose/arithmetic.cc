#include "compose/arithmetic.h"

#include <cmath>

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

}  // namespace clpace::compose
