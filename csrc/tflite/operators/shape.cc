// Operators that read shapes, change only the shape, or make a tensor from one.
#include <cmath>
#include <iterator>

#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

Value integer_vector(Call& call, const Shape& values) {
  return call.b.sizes({values.size()}, values, stored_type(call.output_tensor()));
}

std::vector<int64_t> items_of(const params::List& list) {
  require(list.count >= 0 && list.count <= static_cast<int>(std::size(list.items)),
          "its attributes are malformed");
  return {list.items, list.items + list.count};
}

Results shape(Call& call) { return integer_vector(call, call.input_shape(0)); }

Results rank(Call& call) {
  return call.b.scalar(static_cast<int64_t>(call.input_shape(0).size()), DType::kI32);
}

Results broadcast_args(Call& call) {
  return integer_vector(
      call, broadcast_shapes(call.sizes(0, "first shape"), call.sizes(1, "second shape")));
}

// Old models keep the shape in an attribute, where [0] means a scalar.
Results reshape(Call& call) {
  const Value x = call.carried_input(0);
  if (call.has_input(1) && call.input_shape(1).size() == 1 &&
      call.input_tensor(1).type == abi::Type::kInt32) {
    return call.b.reshape(x, call.sizes(1, "shape"));
  }
  const Shape target = items_of(call.params<params::List>());
  return call.b.reshape(x, target == Shape{0} ? Shape() : target);
}

Results squeeze(Call& call) {
  const Value x = call.carried_input(0);
  const std::vector<int64_t> listed = items_of(call.params<params::List>());
  return compose::squeeze(call.b, x, {listed.begin(), listed.end()});
}

Results expand_dims(Call& call) {
  const Value x = call.carried_input(0);
  return compose::insert_axis(call.b, x, static_cast<int>(call.integer(1, "axis")));
}

Results broadcast_to(Call& call) {
  const Value x = call.carried_input(0);
  return call.b.broadcast(x, call.sizes(1, "shape"));
}

Results fill(Call& call) {
  const Value value = call.carried_input(1);
  return call.b.broadcast(value, call.sizes(0, "shape"));
}

Results zeros_like(Call& call) {
  const Value x = call.carried_input(0);
  return call.b.broadcast(compose::scalar_like(call.b, x, 0), call.b.shape(x));
}

// By repeated addition, as the CPU kernel does.
template <typename Number>
Constant progression(const std::vector<Number>& bounds, DType type) {
  const Number delta = bounds[2];
  const double steps = std::is_integral_v<Number>
                           ? (static_cast<double>(bounds[1]) - bounds[0]) / delta
                           : static_cast<float>(bounds[1] - bounds[0]) / delta;
  require(steps >= 0 && steps <= kMaxElements, "it does not reach its limit");
  std::vector<Number> values(host_elements(std::llround(std::ceil(steps))), bounds[0]);
  for (size_t i = 1; i < values.size(); ++i) values[i] = values[i - 1] + delta;
  return Constant::of({static_cast<int64_t>(values.size())}, values, type);
}

Results range(Call& call) {
  Builder& b = call.b;
  if (b.node(call.input(0)).as<op::Sizes>() || b.node(call.input(1)).as<op::Sizes>()) {
    const Shape start = call.sizes(0, "start");
    const Shape limit = call.sizes(1, "limit");
    const int64_t step = call.integer(2, "step");
    if (start.size() == 1 && limit.size() == 1 && step > 0 && start[0] >= 0 &&
        limit[0] > start[0] && limit[0] <= kMaxElements)
      return b.progression(start[0], step, ceil_div(limit[0] - start[0], step),
                           b.type(call.input(0)));
  }
  const auto item = [&](int i) {
    return b.reshape(b.constant(call.known_input(i, "start, limit or step")), {1});
  };
  const std::optional<Constant> bounds = b.known(b.concat({item(0), item(1), item(2)}, 0));
  if (!bounds) decline("its bounds are known only at run time");
  return b.constant(is_float(bounds->type) ? progression(bounds->floats(), bounds->type)
                                           : progression(bounds->integers(), bounds->type));
}

}  // namespace

Operators shape_operators() {
  return {
      {"BROADCAST_ARGS", 1, broadcast_args},
      {"BROADCAST_TO", 5, broadcast_to},
      {"EXPAND_DIMS", 1, expand_dims},
      {"FILL", 5, fill},
      {"RANGE", 2, range},
      {"RANK", 1, rank},
      {"RESHAPE", 1, reshape},
      {"SHAPE", 1, shape},
      {"SQUEEZE", 2, squeeze},
      {"ZEROS_LIKE", 1, zeros_like},
  };
}

}  // namespace clpace::tflite
