// Arithmetic, logic, activations and casts.
#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

bool is_int16(const abi::Tensor& tensor) { return tensor.type == abi::Type::kInt16; }

// An int16 that is not quantized is computed on in 32 bits, and each result wraps.
Value widened(Builder& b, Value x) { return b.type(x) == DType::kI16 ? b.cast(x, DType::kI32) : x; }

Value operand(Call& call, int i) { return widened(call.b, call.input(i)); }

Value narrowed(Call& call, Value result) {
  const bool wraps = call.b.type(result) == DType::kI32 && is_int16(call.output_tensor());
  return wraps ? call.b.cast(result, DType::kI16) : result;
}

template <Fn fn>
Results unary(Call& call) {
  return narrowed(call, call.b.apply(fn, {operand(call, 0)}));
}

template <Value (*function)(Builder&, Value)>
Results unary(Call& call) {
  return function(call.b, call.input(0));
}

template <Fn fn>
Results binary(Call& call) {
  return call.b.apply(fn, {call.input(0), call.input(1)});
}

template <Value (*function)(Builder&, Value, Value)>
Results binary(Call& call) {
  const Value left = call.input(0);
  return function(call.b, left, call.input(1));
}

template <Fn fn>
Results activated(Call& call) {
  const Value result = narrowed(call, call.b.apply(fn, {operand(call, 0), operand(call, 1)}));
  const params::Activation activation = call.params<params::Fused>().activation;
  return narrowed(call, call.activate(widened(call.b, result), activation));
}

template <Fn fn>
Results add_or_subtract(Call& call) {
  if (!call.is_quantized({0, 1}) || is_int16(call.output_tensor())) return activated<fn>(call);
  const auto term = [&](int i, float sign) {
    return compose::Term{call.computed_input(i), sign * call.input_scale(i) / call.output_scale()};
  };
  const Value steps =
      compose::fixed_point_sum(call.b, {term(0, 1), term(1, fn == Fn::kSub ? -1 : 1)});
  return call.saturate(steps, call.params<params::Fused>().activation);
}

// The CPU kernel negates the stored numbers, whatever their quantization.
Results negate(Call& call) {
  if (const auto levels = levels_of(call.input_tensor(0))) {
    call.require_same_levels(0);
    require(levels->is_symmetric(), "its input has a zero point");
  }
  return unary<Fn::kNeg>(call);
}

Results multiply(Call& call) {
  if (!is_complex(call.output_tensor())) return activated<Fn::kMul>(call);
  Builder& b = call.b;
  require(call.params<params::Fused>().activation == params::Activation::kNone,
          "complex numbers have no activation");
  const ComplexParts x = call.complex_input(0);
  const ComplexParts y = call.complex_input(1);
  const auto product = [&](size_t i, size_t k) { return b.apply(Fn::kMul, {x[i], y[k]}); };
  return std::vector{b.apply(Fn::kSub, {product(0, 0), product(1, 1)}),
                     b.apply(Fn::kAdd, {product(0, 1), product(1, 0)})};
}

Results divide(Call& call) {
  require(!is_int16(call.output_tensor()) || levels_of(call.output_tensor()).has_value(),
          "the CPU divides int16 only as quantized numbers");
  return activated<Fn::kDiv>(call);
}

template <Fn fn>
Results extremum(Call& call) {
  Builder& b = call.b;
  const Value left = call.carried_input(0);
  const Value right = call.carried_input(1);
  if (!is_narrow_integer(b.type(left))) return b.apply(fn, {left, right});
  return b.cast(b.apply(fn, {b.cast(left, DType::kI32), b.cast(right, DType::kI32)}), b.type(left));
}

// The CPU kernels divide the stored numbers.
template <Value (*function)(Builder&, Value, Value)>
Results floored(Call& call) {
  Builder& b = call.b;
  require(!levels_of(call.input_tensor(0)), "its input is quantized");
  const DType type = b.type(call.input(0));
  const DType wide = is_narrow_integer(type) ? DType::kI32 : type;
  const Value dividend = b.cast(call.input(0), wide);
  return b.cast(function(b, dividend, b.cast(call.input(1), wide)), type);
}

// The CPU kernels compare int16 as it is stored, whatever its quantization.
template <Value (*function)(Builder&, Value, Value)>
Results comparison(Call& call) {
  if (!is_int16(call.input_tensor(0))) return binary<function>(call);
  require(levels_of(call.input_tensor(0)) == levels_of(call.input_tensor(1)),
          "its int16 inputs differ in quantization");
  const Value left = call.stored_input(0);
  return function(call.b, left, call.stored_input(1));
}

template <int low, int high>
Results clipped(Call& call) {
  return compose::clip(call.b, call.input(0), low, high);
}

Value square(Builder& b, Value x) { return b.apply(Fn::kMul, {x, x}); }

Value squared_difference(Builder& b, Value x, Value y) {
  return square(b, b.apply(Fn::kSub, {x, y}));
}

Value equal(Builder& b, Value x, Value y) { return b.apply(Fn::kEqual, {x, y}); }

Value less(Builder& b, Value x, Value y) { return b.apply(Fn::kLess, {x, y}); }

Value less_equal(Builder& b, Value x, Value y) { return b.apply(Fn::kLessEqual, {x, y}); }

Value greater(Builder& b, Value x, Value y) { return b.apply(Fn::kLess, {y, x}); }

Value greater_equal(Builder& b, Value x, Value y) { return b.apply(Fn::kLessEqual, {y, x}); }

Results add_n(Call& call) {
  Value sum = call.input(0);
  for (int i = 1; i < call.input_count(); ++i) sum = call.b.apply(Fn::kAdd, {sum, call.input(i)});
  return sum;
}

Results elu(Call& call) { return compose::elu(call.b, call.input(0)); }

Results gelu(Call& call) {
  const bool approximate = call.params<params::Gelu>().approximate;
  return (approximate ? compose::gelu_tanh : compose::gelu)(call.b, call.input(0));
}

Results leaky_relu(Call& call) {
  return compose::leaky_relu(call.b, call.input(0), call.params<params::LeakyRelu>().alpha);
}

Results select_v2(Call& call) {
  return call.b.apply(Fn::kSelect, {call.input(0), call.carried_input(1), call.carried_input(2)});
}

// A vector of conditions picks whole rows.
Results select(Call& call) {
  Value condition = call.input(0);
  const Value chosen = call.carried_input(1);
  if (call.b.rank(condition) == 1 && call.b.rank(chosen) > 1) {
    condition = compose::along_axis(call.b, condition, chosen, 0);
  }
  return call.b.apply(Fn::kSelect, {condition, chosen, call.carried_input(2)});
}

// It converts the stored numbers, whatever their quantization.
Results cast(Call& call) {
  const DType type = stored_type(call.output_tensor());
  return call.b.cast(call.stored_input(0), is_float(type) ? DType::kF32 : type);
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"ABS", 5, unary<Fn::kAbs>},
      {"ADD", 6, add_or_subtract<Fn::kAdd>},
      {"ADD_N", 1, add_n},
      {"ATAN2", 2, binary<Fn::kAtan2>},
      {"CAST", 10, cast},
      {"CEIL", 1, unary<Fn::kCeil>},
      {"COS", 2, unary<Fn::kCos>},
      {"DIV", 2, divide, "int16 only if quantized"},
      {"ELU", 1, elu},
      {"EQUAL", 5, comparison<equal>},
      {"EXP", 2, unary<Fn::kExp>},
      {"FLOOR", 1, unary<Fn::kFloor>},
      {"FLOOR_DIV", 3, floored<compose::floor_div>},
      {"FLOOR_MOD", 2, floored<compose::floor_mod>},
      {"GELU", 3, gelu},
      {"GREATER", 3, comparison<greater>},
      {"GREATER_EQUAL", 3, comparison<greater_equal>},
      {"HARD_SWISH", 1, unary<compose::hard_swish>},
      {"LEAKY_RELU", 2, leaky_relu},
      {"LESS", 3, comparison<less>},
      {"LESS_EQUAL", 2, comparison<less_equal>},
      {"LOG", 2, unary<Fn::kLog>},
      {"LOGICAL_AND", 1, binary<Fn::kAnd>},
      {"LOGICAL_NOT", 1, unary<Fn::kNot>},
      {"LOGICAL_OR", 1, binary<Fn::kOr>},
      {"LOGISTIC", 3, unary<Fn::kSigmoid>},
      {"MAXIMUM", 4, extremum<Fn::kMax>},
      {"MINIMUM", 4, extremum<Fn::kMin>},
      {"MUL", 8, multiply},
      {"NEG", 1, negate},
      {"NOT_EQUAL", 4, comparison<compose::not_equal>},
      {"POW", 1, binary<Fn::kPow>, "no integers"},
      {"PRELU", 1, binary<compose::prelu>},
      {"RELU", 3, unary<compose::relu>},
      {"RELU6", 3, clipped<0, 6>},
      {"RELU_0_TO_1", 1, clipped<0, 1>},
      {"RELU_N1_TO_1", 1, clipped<-1, 1>},
      {"ROUND", 1, unary<Fn::kRoundHalfEven>},
      {"RSQRT", 3, unary<Fn::kRsqrt>},
      {"SELECT", 4, select},
      {"SELECT_V2", 2, select_v2},
      {"SIGN", 2, unary<Fn::kSign>},
      {"SIN", 2, unary<Fn::kSin>},
      {"SQRT", 2, unary<Fn::kSqrt>},
      {"SQUARE", 1, unary<square>},
      {"SQUARED_DIFFERENCE", 2, binary<squared_difference>},
      {"SUB", 5, add_or_subtract<Fn::kSub>},
      {"TANH", 3, unary<Fn::kTanh>},
  };
}

}  // namespace clpace::tflite
