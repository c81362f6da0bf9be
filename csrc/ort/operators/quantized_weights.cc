// Products and lookups whose weights are quantized, and whose other operand is not, or is quantized
// as the model runs.
#include <algorithm>
#include <cmath>

#include "graph/coding.h"
#include "ort/operators/layers.h"

namespace clpace::ort {
namespace {

Constant reshaped(Constant constant, const Shape& shape) {
  require(element_count(shape) == element_count(constant.view.shape) && constant.view.is_dense(),
          "a constant of shape ", constant.view.shape, " does not fit ", shape);
  constant.view = {shape, View::dense(shape).strides, constant.view.offset};
  return constant;
}

void require_constants(const Node& node, std::initializer_list<size_t> inputs) {
  for (const size_t index : inputs) {
    const Tensor* input = node.input(index);
    if (input && !input->constant) decline("its input ", input->name, " is not a constant");
  }
}

Constant required_constant(const Call& c, size_t index) {
  std::optional<Constant> constant = c.constant(index);
  if (!constant) decline("input ", index, " is missing");
  return std::move(*constant);
}

int bits_of(const Node& node) {
  const int64_t bits = node.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, bits, "-bit weights are not implemented");
  return static_cast<int>(bits);
}

int64_t size_attribute(const Node& node, const char* name, int64_t otherwise) {
  const int64_t size = node.integer(name, otherwise);
  require(size > 0 && size <= kMaxElements, name, " is ", size);
  return size;
}

// The zero points of unsigned codes that lie in plain bytes. They are the middle code, or floats,
// or are packed like the codes, with each row starting on a byte.
Constant zero_points_of_bytes(const std::optional<Constant>& given, int bits, const Shape& grid) {
  if (!given) return Constant::of({}, std::vector{std::ldexp(1.0F, bits - 1)}, DType::kU8);
  if (is_float(given->type)) return reshaped(*given, grid);
  Shape padded = grid;
  padded.back() = round_up(grid.back(), 8 / bits);
  Constant integers = packed_integers(*given, bits, DType::kU8, padded);
  integers.view.shape = grid;
  return integers;
}

void check_matmul_n_bits(const Node& node) {
  bits_of(node);
  require_constants(node, {1, 2, 3});
  require(!node.input(4), "group indices are not implemented");
  require(node.integer("weight_prepacked", 0) == 0, "its weights are packed for another provider");
}

// accuracy_level only permits coarser arithmetic, so it is ignored.
Value matmul_n_bits(Call& c) {
  const int bits = bits_of(c.node);
  const int64_t depth = size_attribute(c.node, "K", 0);
  const int64_t block = size_attribute(c.node, "block_size", 0);
  const Shape grid = {size_attribute(c.node, "N", 0), ceil_div(depth, block)};
  Constant weights = dequantized(
      packed_integers(required_constant(c, 1), bits, DType::kU8, {grid[0], grid[1] * block}),
      reshaped(required_constant(c, 2), grid), zero_points_of_bytes(c.constant(3), bits, grid),
      {1, block});
  weights.view.shape.back() = depth;
  const Value matrix = compose::transpose_matrices(c.b, c.b.constant(weights));
  return c.with_optional(Fn::kAdd, multiply_matrices(c.b, c[0], matrix), 5);
}

void check_gather_blocks(const Node& node) {
  bits_of(node);
  require_constants(node, {0, 2, 3});
}

Value gather_blocks(Call& c) {
  Constant table = required_constant(c, 0);
  const Constant scales = required_constant(c, 2);
  std::optional<Constant> zero_points = c.constant(3);
  Shape block(c.b.rank(c[0]), 1);
  const int axis = c.b.axis_of(c[0], c.node.integer("quantize_axis", 1));
  block[axis] = size_attribute(c.node, "block_size", 128);
  if (!table.coding) {
    require(table.type == DType::kU8 && axis + 1 == c.b.rank(c[0]) &&
                scales.view.shape.size() == block.size(),
            "a table of bytes must be uint8, with its blocks along the last axis");
    const int bits = bits_of(c.node);
    Shape shape = table.view.shape;
    shape.back() *= 8 / bits;
    table = packed_integers(table, bits, DType::kU8, shape);
    zero_points = zero_points_of_bytes(zero_points, bits, scales.view.shape);
  }
  const Value rows = c.b.constant(dequantized(table, scales, zero_points, block));
  return c.b.gather(rows, c[1], c.b.axis_of(rows, c.node.integer("gather_axis", 0)));
}

// The greatest of -x, of x and of 0, for the whole tensor. Channels are reduced apart at first, so
// that many work groups share the task.
std::vector<Value> reaches_of(Builder& b, Value x) {
  using Kind = op::Reduce::Kind;
  if (element_count(b.shape(x)) == 0) return {b.scalar(0.0F), b.scalar(0.0F)};
  x = b.reshape(x, {-1, b.rank(x) == 0 ? Size(1) : b.shape(x).back()});
  const Value down = b.apply(Fn::kNeg, {b.reduce(x, Kind::kMin, {0}, true)});
  const Value both = b.concat({down, b.reduce(x, Kind::kMax, {0}, true)}, 0);
  const Value reaches = compose::with_scalar(b, Fn::kMax, b.reduce(both, Kind::kMax, {1}, true), 0);
  return compose::unstack(b, b.reshape(reaches, {2}), 0, 2);
}

// All three are kF32.
struct Quantized {
  Value levels;
  Value scale;
  Value zero_point;
};

// To uint8, by the CPU's steps in the CPU's order, so that the same numbers are rounded.
Quantized quantize_dynamically(Call& c, Value x) {
  const auto saturated = [&](Value whole) {
    whole = c.with(Fn::kMin, c.with(Fn::kMax, whole, 0), UINT8_MAX);
    c.b.promise_levels(whole, levels_of(DType::kU8));
    return whole;
  };
  const std::vector<Value> reaches = reaches_of(c.b, x);
  const auto steps = [&](Value real, Value scale) {
    return c.apply(Fn::kRoundHalfEven, c.apply(Fn::kDiv, real, scale));
  };

  // As the two elements of one tensor, the scale and the zero point take one launch.
  const Value below = c.b.broadcast(reaches[0], {2});
  const Value range = c.apply(Fn::kAdd, below, reaches[1]);
  const Value scale =
      c.select(c.with(Fn::kEqual, range, 0), c.b.scalar(1.0F), c.with(Fn::kDiv, range, UINT8_MAX));
  const Value is_first = c.b.constant(Constant::of({2}, std::vector<int64_t>{1, 0}, DType::kBool));
  const std::vector<Value> both =
      compose::unstack(c.b, c.select(is_first, scale, saturated(steps(below, scale))), 0, 2);
  c.b.promise_levels(both[1], levels_of(DType::kU8));
  return {saturated(c.apply(Fn::kAdd, steps(x, both[0]), both[1])), both[0], both[1]};
}

Value dynamic_quantize(Call& c) {
  const auto [levels, scale, zero_point] = quantize_dynamically(c, c[0]);
  c.further_outputs = {{1, scale}, {2, c.b.cast(zero_point, DType::kU8)}};
  return c.b.cast(levels, DType::kU8);
}

// As floats. Those that have just been cast to uint8 are taken from before the cast.
Value widened(Builder& b, Value integers) {
  require(b.type(integers) == DType::kI8 || b.type(integers) == DType::kU8, "an operand is ",
          name_of(b.type(integers)));
  const clpace::Node node = b.node(integers);
  const auto* map = node.as<op::Elementwise>();
  if (map != nullptr && map->fn == Fn::kCast && node.type == DType::kU8) {
    const std::optional<Levels> levels = b.node(node.operands[0]).levels;
    if (levels && levels->scale == 1 && levels->low >= 0 && levels->high <= UINT8_MAX)
      return node.operands[0];
  }
  return b.cast(integers, DType::kF32);
}

// A scale or a zero point. One number must not add axes to what it meets.
Value parameter(Builder& b, Value x) {
  return element_count(b.shape(x)) == 1 ? b.reshape(x, {}) : x;
}

Value left_steps(Call& c, size_t zero_point) {
  const Value levels = widened(c.b, c[0]);
  if (!c.has(zero_point)) return levels;
  Value zero = parameter(c.b, widened(c.b, c[zero_point]));
  if (c.b.rank(zero) == 1) zero = compose::along_axis(c.b, zero, levels, -2);
  return c.apply(Fn::kSub, levels, zero);
}

Value right_steps(Call& c, size_t zero_point) {
  const std::optional<Constant> weights = c.constant(1);
  std::optional<Constant> zeros;
  if (c.has(zero_point)) zeros = c.b.known(parameter(c.b, c[zero_point]));
  if (weights && (zeros || !c.has(zero_point))) {
    return c.b.constant(dequantized(*weights, std::nullopt, zeros));
  }
  const Value levels = widened(c.b, c[1]);
  if (!c.has(zero_point)) return levels;
  return c.apply(Fn::kSub, levels, parameter(c.b, widened(c.b, c[zero_point])));
}

Value matmul_integer(Call& c) {
  // A float holds any sum of this many products of steps exactly.
  constexpr int64_t kExactDepth = 256;
  // A deeper product could overflow the CPU's own sums many times over.
  constexpr int64_t kMaxDepth = 1U << 18U;
  Builder& b = c.b;
  const Value left = left_steps(c, 2);
  const Value right = right_steps(c, 3);
  const int64_t depth = b.shape(left)[b.axis_of(left, -1)];
  const int right_axis = b.axis_of(right, b.rank(right) == 1 ? 0 : -2);
  require(depth == b.shape(right)[right_axis] && depth <= kMaxDepth, "cannot multiply ",
          b.shape(left), " by ", b.shape(right));

  // A sum that is about to be rounded to a float may as well be formed as one.
  const int64_t part = c.node.outputs[0]->is_only_cast_to_float() ? depth : kExactDepth;
  if (depth <= part) return b.cast(multiply_matrices(b, left, right), DType::kI32);
  Value sum = b.scalar(0, DType::kI32);
  for (int64_t first = 0; first < depth; first += part) {
    const int64_t size = std::min(part, depth - first);
    const Value rows = compose::slice_axis(b, left, -1, first, size);
    const Value columns = compose::slice_axis(b, right, right_axis, first, size);
    sum = c.apply(Fn::kAdd, sum, b.cast(multiply_matrices(b, rows, columns), DType::kI32));
  }
  return sum;
}

// The scales are multiplied first, as on the CPU.
Value rescaled(Call& c, Value sums, Value left_scale, Value right_scale, size_t bias) {
  const Value first = parameter(c.b, left_scale);
  const Value scale = c.apply(Fn::kMul, first, parameter(c.b, right_scale));
  return c.with_optional(Fn::kAdd, c.apply(Fn::kMul, sums, scale), bias);
}

Value matmul_integer_to_float(Call& c) {
  const Value left = left_steps(c, 4);
  return rescaled(c, multiply_matrices(c.b, left, right_steps(c, 5)), c[2], c[3], 6);
}

Value dynamic_quantize_matmul(Call& c) {
  const auto [levels, scale, zero_point] = quantize_dynamically(c, c[0]);
  const Value left = c.apply(Fn::kSub, levels, zero_point);
  return rescaled(c, multiply_matrices(c.b, left, right_steps(c, 3)), scale, c[2], 4);
}

}  // namespace

Operators quantized_weights_operators() {
  return {
      {"DynamicQuantizeLinear", 11, 11, kFloat, dynamic_quantize},
      {"MatMulInteger", 10, 10, kAny, matmul_integer},
      {"com.microsoft.DynamicQuantizeMatMul", 1, 1, kFloat, dynamic_quantize_matmul},
      Operator{"com.microsoft.GatherBlockQuantized", 1, 1, kAny, gather_blocks}.limited(
          check_gather_blocks, "a constant table of integers"),
      {"com.microsoft.MatMulIntegerToFloat", 1, 1, kAny, matmul_integer_to_float},
      Operator{"com.microsoft.MatMulNBits", 1, 1, kFloat, matmul_n_bits}.limited(
          check_matmul_n_bits, "constant weights of 2, 4 or 8 bits; no `g_idx`"),
  };
}

}  // namespace clpace::ort
