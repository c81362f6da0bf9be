// Operators that write into a copy of a tensor.
#include "compose/scatter.h"

#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

// Adds the updates to zeros. The CPU checks where an update lands, and not each coordinate.
Results scatter_nd(Call& call) {
  Builder& b = call.b;
  require(!levels_of(call.input_tensor(1)), "its updates are quantized");
  const Value indices = call.input(0);
  const Value updates = call.input(1);
  const Shape shape = call.integers(2, "shape");
  const Value zeros = b.broadcast(compose::scalar_like(b, updates, 0), shape);
  const int64_t depth = b.shape(indices)[b.axis_of(indices, -1)];
  require(b.type(indices) == DType::kI32 && depth > 0 && depth <= b.rank(zeros),
          "its indices do not match its shape");

  const std::vector<Value> coordinates = compose::unstack(b, indices, -1, depth);
  Value row = coordinates[0];
  for (int axis = 1; axis < depth; ++axis) {
    row = b.apply(Fn::kMul, {row, b.scalar(shape[axis], DType::kI32)});
    row = b.apply(Fn::kAdd, {row, coordinates[axis]});
  }
  const Value rows = compose::merge_leading_axes(b, zeros, depth);
  const Value beyond = b.scalar(b.shape(rows)[0], DType::kI32);
  row = b.apply(Fn::kSelect, {compose::with_scalar(b, Fn::kLess, row, 0), beyond, row});
  return b.reshape(compose::scatter(b, rows, {row}, updates, Fn::kAdd), shape);
}

Results dynamic_update_slice(Call& call) {
  return compose::update_block(call.b, call.carried_input(0), call.carried_input(1), call.input(2));
}

}  // namespace

Operators scatter_operators() {
  return {
      {"DYNAMIC_UPDATE_SLICE", 6, dynamic_update_slice},
      {"SCATTER_ND", 1, scatter_nd, "not quantized"},
  };
}

}  // namespace clpace::tflite
