#include "compose/activations.h"

#include <cmath>

#include "compose/arithmetic.h"

namespace clpace::compose {
namespace {

Value where_negative(Builder& b, Value x, Value replacement) {
  return b.apply(Fn::kSelect, {with_scalar(b, Fn::kLess, x, 0), replacement, x});
}

// x * (1 + gate) / 2, for a gate between -1 and 1.
Value gated(Builder& b, Value x, Value gate) {
  return b.apply(Fn::kMul, {with_scalar(b, Fn::kMul, x, 0.5), with_scalar(b, Fn::kAdd, gate, 1)});
}

}  // namespace

Value clip(Builder& b, Value x, double low, double high) {
  if (low != -INFINITY) x = with_scalar(b, Fn::kMax, x, low);
  if (high != INFINITY) x = with_scalar(b, Fn::kMin, x, high);
  return x;
}

Value relu(Builder& b, Value x) { return clip(b, x, 0, INFINITY); }

Value prelu(Builder& b, Value x, Value slope) {
  return where_negative(b, x, b.apply(Fn::kMul, {x, slope}));
}

Value leaky_relu(Builder& b, Value x, float slope) { return prelu(b, x, b.scalar(slope)); }

Value elu(Builder& b, Value x, float alpha) {
  return where_negative(b, x, with_scalar(b, Fn::kMul, b.apply(Fn::kExpm1, {x}), alpha));
}

Value hard_sigmoid(Builder& b, Value x, float slope, float offset) {
  return clip(b, with_scalar(b, Fn::kAdd, with_scalar(b, Fn::kMul, x, slope), offset), 0, 1);
}

Value hard_swish(Builder& b, Value x) {
  return b.apply(Fn::kMul, {x, hard_sigmoid(b, x, 1.0F / 6, 0.5F)});
}

Value gelu(Builder& b, Value x) {
  return gated(b, x, b.apply(Fn::kErf, {with_scalar(b, Fn::kMul, x, M_SQRT1_2)}));
}

Value gelu_tanh(Builder& b, Value x) {
  const double scale = std::sqrt(M_2_PI);
  const Value quadratic = with_scalar(b, Fn::kMul, b.apply(Fn::kMul, {x, x}), scale * 0.044715);
  const Value cubic = b.apply(Fn::kMul, {x, with_scalar(b, Fn::kAdd, quadratic, scale)});
  return gated(b, x, b.apply(Fn::kTanh, {cubic}));
}

// max(x, 0) + log(1 + exp(-|x|)), which cannot overflow.
Value softplus(Builder& b, Value x) {
  const Value decay = b.apply(Fn::kExp, {b.apply(Fn::kNeg, {b.apply(Fn::kAbs, {x})})});
  return b.apply(Fn::kAdd, {relu(b, x), b.apply(Fn::kLog1p, {decay})});
}

}  // namespace clpace::compose
