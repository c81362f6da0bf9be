// Quantized operators are stated in floats, with a rounding at each quantized tensor.
#include "graph/coding.h"
#include "ort/operators/layers.h"

namespace clpace::ort {
namespace {

// Shapes a scale or a zero point to broadcast against x: one value, one per slice along the axis,
// or one per block of slices.
Value spread(Call& c, Value parameter, Value x, int64_t axis) {
  Builder& b = c.b;
  parameter = b.cast(parameter, DType::kF32);
  if (element_count(b.shape(parameter)) == 1) return b.reshape(parameter, {});
  const int along = b.axis_of(x, axis);
  if (const int64_t block = c.node.integer("block_size", 0); block > 0) {
    std::vector<int64_t> blocks(host_elements(b.shape(x)[along]));
    const auto size = static_cast<int64_t>(blocks.size());
    for (int64_t i = 0; i < size; ++i) blocks[i] = i / block;
    return b.gather(parameter, b.constant(Constant::of({size}, blocks)), along);
  }
  return b.rank(parameter) == 1 ? compose::along_axis(b, parameter, x, along) : parameter;
}

// The zero point, if there is one, is the input after the scale.
compose::Quantization parameters(Call& c, size_t scale, DType stored, Value x, int64_t axis) {
  return {stored, spread(c, c[scale], x, axis),
          c.has(scale + 1) ? spread(c, c[scale + 1], x, axis) : c.b.scalar(0.0F)};
}

// Whether the input and its parameters are constant weights of at most 8 bits.
bool are_weights(const Call& c, size_t index) {
  const DType type = c.b.type(c[index]);
  return (type == DType::kI8 || type == DType::kU8) && c.b.rank(c[index]) >= 2 &&
         c.constant(index) && c.constant(index + 1) && (!c.has(index + 2) || c.constant(index + 2));
}

// Such weights stay as they are stored.
Value coded_weights(Call& c, size_t index, int64_t axis) {
  const Value x = c[index];
  const int64_t block_size = c.node.integer("block_size", 0);
  Shape block(c.b.rank(x), 1);
  const auto table = [&](size_t input) {
    std::optional<Constant> given = c.constant(input);
    if (!given) return given;
    const Value value = c.b.constant(*given);
    if (element_count(given->view.shape) == 1) return c.b.known(c.b.reshape(value, {}));
    const int along = c.b.axis_of(x, axis);
    if (block_size > 0) block[along] = block_size;
    return block_size <= 0 && c.b.rank(value) == 1
               ? c.b.known(compose::along_axis(c.b, value, x, along))
               : given;
  };
  const std::optional<Constant> scales = table(index + 1);
  const std::optional<Constant> zero_points = table(index + 2);
  return c.b.constant(
      clpace::dequantized(c.constant(index).value_or(Constant{}), scales, zero_points, block));
}

// The real value of an input, which its parameters follow.
Value dequantized(Call& c, size_t index, int64_t axis = 0) {
  if (are_weights(c, index)) return coded_weights(c, index, axis);
  const Value x = c[index];
  const auto quantization = parameters(c, index + 1, c.b.type(x), x, axis);
  return compose::steps_to_real(c.b, compose::stored_to_steps(c.b, x, quantization), quantization);
}

Value quantized(Call& c, Value x, size_t scale, int64_t axis = 0) {
  const auto quantization = parameters(c, scale, c.output_type(), x, axis);
  const Value steps = compose::real_to_steps(c.b, x, quantization, Fn::kRoundHalfEven);
  return compose::steps_to_stored(c.b, steps, quantization);
}

Value quantize(Call& c) { return quantized(c, c[0], 1, c.node.integer("axis", 1)); }

Value dequantize(Call& c) { return dequantized(c, 0, c.node.integer("axis", 1)); }

Value conv(Call& c) {
  std::optional<Value> bias;
  if (c.has(8)) {
    bias = c.apply(Fn::kMul, c.b.cast(c[8], DType::kF32), c.apply(Fn::kMul, c[1], c[4]));
  }
  const Value image = dequantized(c, 0);
  return quantized(c, convolve(c, image, dequantized(c, 3), bias), 6);
}

Value matmul(Call& c) {
  const Value left = dequantized(c, 0, -2);
  return quantized(c, multiply_matrices(c.b, left, dequantized(c, 3, -1)), 6, -2);
}

Operator::Translate binary(Fn fn) {
  return [fn](Call& c) {
    const Value left = dequantized(c, 0);
    return quantized(c, c.apply(fn, left, dequantized(c, 3)), 6);
  };
}

Value global_average_pool(Call& c) {
  Axes axes = c.axes_from(2);
  if (c.node.flag("channels_last")) {
    for (int& axis : axes) --axis;
  }
  return quantized(c, c.b.reduce(dequantized(c, 0), op::Reduce::Kind::kMean, axes, true), 3);
}

}  // namespace

Operators quantization_operators() {
  constexpr Operator::Check kCheckConv = [](const Node& node) { check_convolution(node, 3); };
  return {
      {"DequantizeLinear", 10, 28, kAny, dequantize},
      Operator{"QLinearConv", 10, 10, kAny, conv}.limited(kCheckConv, "1-D to 3-D"),
      {"QLinearMatMul", 10, 21, kAny, matmul},
      {"QuantizeLinear", 10, 28, kFloat, quantize},
      {"com.microsoft.DequantizeLinear", 1, 1, kAny, dequantize},
      {"com.microsoft.QLinearAdd", 1, 1, kAny, binary(Fn::kAdd)},
      {"com.microsoft.QLinearGlobalAveragePool", 1, 1, kAny, global_average_pool},
      {"com.microsoft.QLinearMul", 1, 1, kAny, binary(Fn::kMul)},
  };
}

}  // namespace clpace::ort
