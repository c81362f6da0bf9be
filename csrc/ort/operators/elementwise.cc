// Arithmetic, logic, activations and casts.
#include <cfloat>
#include <cmath>

#include "ort/operators.h"

namespace clpace::ort {
namespace {

using Translate = Operator::Translate;

constexpr float kLargestHalf = 65504;

Translate unary(Fn fn) {
  return [fn](Call& c) { return c.apply(fn, c[0]); };
}

Translate unary(Value (*composed)(Builder&, Value)) {
  return [composed](Call& c) { return composed(c.b, c[0]); };
}

// Combines the inputs from left to right.
Translate chain(Fn fn) {
  return [fn](Call& c) {
    Value result = c[0];
    for (size_t i = 1; i < c.inputs.size(); ++i) result = c.apply(fn, result, c[i]);
    return result;
  };
}

Translate swapped(Fn fn) {
  return [fn](Call& c) { return c.apply(fn, c[1], c[0]); };
}

Value exceeds(Call& c, Value x, float bound) { return c.apply(Fn::kLess, c.b.scalar(bound), x); }

Value mean(Call& c) {
  return c.with(Fn::kDiv, chain(Fn::kAdd)(c), static_cast<double>(c.inputs.size()));
}

Value mod(Call& c) {
  if (c.node.flag("fmod")) return c.apply(Fn::kRemainder, c[0], c[1]);
  return compose::floor_mod(c.b, c[0], c[1]);
}

Value power(Call& c) {
  const Value x = c[0];
  const Value exponent = c.b.cast(c[1], DType::kF32);
  const auto known = c.b.known(exponent);
  if (known && element_count(known->view.shape) == 1 && c.b.rank(exponent) <= c.b.rank(x)) {
    const float value = known->floats()[0];
    if (value == 2) return c.apply(Fn::kMul, x, x);
    if (value == 3) return c.apply(Fn::kMul, c.apply(Fn::kMul, x, x), x);
  }
  return c.apply(Fn::kPow, x, exponent);
}

Value is_inf(Call& c) {
  const auto detected = [&](const char* attribute, double infinity) {
    return c.with(Fn::kEqual, c[0], c.node.flag(attribute, true) ? infinity : NAN);
  };
  const Value negative = detected("detect_negative", -INFINITY);
  return c.apply(Fn::kOr, negative, detected("detect_positive", INFINITY));
}

// A bound that is left out is the type's largest finite number, so infinities do not pass.
Value clip(Call& c) {
  const float largest = c.output_type() == DType::kF16 ? kLargestHalf : FLT_MAX;
  if (c.node.version < 11) {
    return compose::clip(c.b, c[0], c.node.real("min", -largest), c.node.real("max", largest));
  }
  const auto bounded = [&](Value x, Fn fn, size_t index, float otherwise) {
    if (c.has(index)) return c.apply(fn, x, c.b.reshape(c[index], {}));
    return is_float(c.b.type(x)) ? c.with(fn, x, otherwise) : x;
  };
  return bounded(bounded(c[0], Fn::kMax, 1, -largest), Fn::kMin, 2, largest);
}

Value leaky_relu(Call& c) { return compose::leaky_relu(c.b, c[0], c.node.real("alpha", 0.01F)); }

Value thresholded_relu(Call& c) {
  return c.select(exceeds(c, c[0], c.node.real("alpha", 1)), c[0], c.b.scalar(0.0F));
}

Value elu(Call& c) { return compose::elu(c.b, c[0], c.node.real("alpha", 1)); }

Value selu(Call& c) {
  const Value elu = compose::elu(c.b, c[0], c.node.real("alpha", 1.67326319F));
  return c.with(Fn::kMul, elu, c.node.real("gamma", 1.05070102F));
}

Value celu(Call& c) {
  const float alpha = c.node.real("alpha", 1);
  const Value curve = c.with(Fn::kMul, c.apply(Fn::kExpm1, c.with(Fn::kDiv, c[0], alpha)), alpha);
  return c.select(exceeds(c, c[0], 0), c[0], curve);
}

Value hard_sigmoid(Call& c) {
  return compose::hard_sigmoid(c.b, c[0], c.node.real("alpha", 0.2F), c.node.real("beta", 0.5F));
}

Value gelu(Call& c) {
  const bool approximate = c.node.text("approximate", "none") == "tanh";
  return approximate ? compose::gelu_tanh(c.b, c[0]) : compose::gelu(c.b, c[0]);
}

Translate with_bias(Value (*activation)(Builder&, Value)) {
  return [activation](Call& c) { return activation(c.b, c.with_optional(Fn::kAdd, c[0], 1)); };
}

Translate swish(float default_alpha) {
  return [default_alpha](Call& c) {
    const Value scaled = c.with(Fn::kMul, c[0], c.node.real("alpha", default_alpha));
    return c.apply(Fn::kMul, c[0], c.apply(Fn::kSigmoid, scaled));
  };
}

Value mish(Call& c) {
  return c.apply(Fn::kMul, c[0], c.apply(Fn::kTanh, compose::softplus(c.b, c[0])));
}

Value softsign(Call& c) {
  return c.apply(Fn::kDiv, c[0], c.with(Fn::kAdd, c.apply(Fn::kAbs, c[0]), 1));
}

Value shrink(Call& c) {
  const float bias = c.node.real("bias", 0);
  const float threshold = c.node.real("lambd", 0.5F);
  const Value upper =
      c.select(exceeds(c, c[0], threshold), c.with(Fn::kSub, c[0], bias), c.b.scalar(0.0F));
  return c.select(c.with(Fn::kLess, c[0], -threshold), c.with(Fn::kAdd, c[0], bias), upper);
}

Value cast(Call& c) { return c.b.cast(c[0], c.output_type()); }

void check_dropout(const Node& node) {
  const Tensor* training = node.input(2);
  require(!training || (training->constant && training->constant->integers() == Shape{0}),
          "it may be in training mode");
  require(node.version >= 12 || !node.has_output(1), "the mask is undefined before opset 12");
}

Value dropout(Call& c) {
  c.further_outputs[1] = c.b.broadcast(c.b.scalar(1, DType::kBool), c.b.shape(c[0]));
  return c[0];
}

}  // namespace

Operators elementwise_operators() {
  return folding({
      {"Abs", 6, 13, kNumber, unary(Fn::kAbs)},
      {"Acos", 7, 22, kFloat, unary(Fn::kAcos)},
      {"Acosh", 9, 22, kFloat, unary(Fn::kAcosh)},
      {"Add", 7, 14, kNumber, chain(Fn::kAdd)},
      {"And", 7, 7, kAny, chain(Fn::kAnd)},
      {"Asin", 7, 22, kFloat, unary(Fn::kAsin)},
      {"Asinh", 9, 22, kFloat, unary(Fn::kAsinh)},
      {"Atan", 7, 22, kFloat, unary(Fn::kAtan)},
      {"Atanh", 9, 22, kFloat, unary(Fn::kAtanh)},
      {"Cast", 6, 28, kAny, cast},
      {"CastLike", 15, 25, kAny, cast},
      {"Ceil", 6, 13, kFloat, unary(Fn::kCeil)},
      {"Celu", 12, 28, kFloat, celu},
      {"Clip", 6, 13, kNumber, clip},
      {"Cos", 7, 22, kFloat, unary(Fn::kCos)},
      {"Cosh", 9, 22, kFloat, unary(Fn::kCosh)},
      {"Div", 7, 14, kNumber, chain(Fn::kDiv)},
      Operator{"Dropout", 7, 22, kFloat, dropout}.limited(check_dropout, "inference only"),
      {"Elu", 6, 22, kFloat, elu},
      {"Equal", 7, 19, kAny, chain(Fn::kEqual)},
      {"Erf", 9, 13, kFloat, unary(Fn::kErf)},
      {"Exp", 6, 13, kFloat, unary(Fn::kExp)},
      {"Expm1", 29, 29, kFloat, unary(Fn::kExpm1)},
      {"Floor", 6, 13, kFloat, unary(Fn::kFloor)},
      {"Gelu", 20, 20, kFloat, gelu},
      {"Greater", 7, 13, kNumber, swapped(Fn::kLess)},
      {"GreaterOrEqual", 12, 16, kNumber, swapped(Fn::kLessEqual)},
      {"HardSigmoid", 6, 22, kFloat, hard_sigmoid},
      {"HardSwish", 14, 22, kFloat, unary(compose::hard_swish)},
      {"Identity", 1, 25, kAny, [](Call& c) { return c[0]; }},
      {"IsInf", 10, 20, kFloat, is_inf},
      {"IsNaN", 9, 20, kFloat, [](Call& c) { return compose::not_equal(c.b, c[0], c[0]); }},
      {"LeakyRelu", 6, 16, kFloat, leaky_relu},
      {"Less", 7, 13, kNumber, chain(Fn::kLess)},
      {"LessOrEqual", 12, 16, kNumber, chain(Fn::kLessEqual)},
      {"Log", 6, 13, kFloat, unary(Fn::kLog)},
      {"Log1p", 29, 29, kFloat, unary(Fn::kLog1p)},
      {"Max", 6, 13, kNumber, chain(Fn::kMax)},
      {"Mean", 6, 13, kFloat, mean},
      {"Min", 6, 13, kNumber, chain(Fn::kMin)},
      {"Mish", 18, 22, kFloat, mish},
      {"Mod", 10, 28, kNumber, mod},
      {"Mul", 7, 14, kNumber, chain(Fn::kMul)},
      {"Neg", 6, 13, kNumber, unary(Fn::kNeg)},
      {"Not", 1, 1, kAny, unary(Fn::kNot)},
      {"Or", 7, 7, kAny, chain(Fn::kOr)},
      {"PRelu", 7, 16, kFloat, [](Call& c) { return compose::prelu(c.b, c[0], c[1]); }},
      {"Pow", 7, 15, kFloat, power},
      {"Reciprocal", 6, 13, kFloat,
       [](Call& c) { return c.apply(Fn::kDiv, c.b.scalar(1.0F), c[0]); }},
      {"Relu", 6, 14, kNumber, unary(compose::relu)},
      {"Round", 11, 22, kFloat, unary(Fn::kRoundHalfEven)},
      {"Selu", 6, 22, kFloat, selu},
      {"Shrink", 9, 9, kFloat, shrink},
      {"Sigmoid", 6, 13, kFloat, unary(Fn::kSigmoid)},
      {"Sign", 9, 13, kNumber, unary(Fn::kSign)},
      {"Sin", 7, 22, kFloat, unary(Fn::kSin)},
      {"Sinh", 9, 22, kFloat, unary(Fn::kSinh)},
      {"Softplus", 1, 22, kFloat, unary(compose::softplus)},
      {"Softsign", 1, 22, kFloat, softsign},
      {"Sqrt", 6, 13, kFloat, unary(Fn::kSqrt)},
      {"Sub", 7, 14, kNumber, chain(Fn::kSub)},
      {"Sum", 6, 13, kFloat, chain(Fn::kAdd)},
      {"Swish", 24, 24, kFloat, swish(1)},
      {"Tan", 7, 22, kFloat, unary(Fn::kTan)},
      {"Tanh", 6, 13, kFloat, unary(Fn::kTanh)},
      {"ThresholdedRelu", 10, 22, kFloat, thresholded_relu},
      {"Where", 9, 16, kAny, [](Call& c) { return c.select(c[0], c[1], c[2]); }},
      {"Xor", 7, 7, kAny, [](Call& c) { return compose::not_equal(c.b, c[0], c[1]); }},
      {"com.microsoft.BiasGelu", 1, 1, kFloat, with_bias(compose::gelu)},
      {"com.microsoft.FastGelu", 1, 1, kFloat, with_bias(compose::gelu_tanh)},
      {"com.microsoft.Gelu", 1, 1, kFloat, gelu},
      {"com.microsoft.QuickGelu", 1, 1, kFloat, swish(1.702F)},
  });
}

}  // namespace clpace::ort
