#include "ort/call.h"

#include <algorithm>
#include <numeric>

#include "compose/arithmetic.h"
#include "compose/movement.h"
#include "graph/limits.h"

namespace clpace::ort {
namespace {

Constant planned(const Call& call, size_t index) {
  std::optional<Constant> constant = call.b.known(call[index]);
  if (!constant) decline("input ", index, " is not known when the plan is made");
  return expandable(std::move(*constant));
}

Axes channels_last_order(const Builder& b, Value x) {
  require(b.rank(x) >= 2, "the shape ", b.shape(x), " has no channels");
  Axes order = identity_order(b.rank(x));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace

Value Call::operator[](size_t index) const {
  const std::optional<Value> value = index < inputs.size() ? inputs[index] : std::nullopt;
  if (!value) decline("input ", index, " is missing");
  return *value;
}

std::vector<Value> Call::all_inputs() const {
  std::vector<Value> values(inputs.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = (*this)[i];
  return values;
}

DType Call::output_type() const { return node.outputs[0]->known_type(); }

std::vector<int64_t> Call::integers(size_t index) const {
  return has(index) ? planned(*this, index).integers() : std::vector<int64_t>();
}

int64_t Call::integer(size_t index) const {
  const std::vector<int64_t> values = planned(*this, index).integers();
  require(values.size() == 1, "input ", index, " is not a single number");
  return values[0];
}

std::vector<float> Call::reals(size_t index) const {
  return has(index) ? planned(*this, index).floats() : std::vector<float>();
}

std::vector<int64_t> Call::integers(const std::string& attribute, size_t index) const {
  return has(index) ? integers(index) : node.integers(attribute);
}

int Call::axis(int64_t otherwise) const {
  return b.axis_of((*this)[0], node.integer("axis", otherwise));
}

Axes Call::axes(const std::vector<int64_t>& listed) const {
  Axes result;
  for (const int64_t axis : listed) result.push_back(b.axis_of((*this)[0], axis));
  return result;
}

Axes Call::axes_from(int first) const {
  Axes result(std::max(b.rank((*this)[0]) - first, 0));
  std::iota(result.begin(), result.end(), first);
  return result;
}

Axes Call::axes_or_all(const std::vector<int64_t>& listed) const {
  return listed.empty() ? axes_from(0) : axes(listed);
}

Value Call::with(Fn fn, Value x, double scalar) const {
  return compose::with_scalar(b, fn, x, scalar);
}

Value Call::select(Value condition, Value yes, Value no) const {
  return b.apply(Fn::kSelect, {condition, yes, no});
}

Value Call::with_optional(Fn fn, Value x, size_t index) const {
  return has(index) ? apply(fn, x, (*this)[index]) : x;
}

Value channels_last(Builder& b, Value x) { return b.transpose(x, channels_last_order(b, x)); }

Value channels_first(Builder& b, Value x) {
  return b.transpose(x, inverse_order(channels_last_order(b, x)));
}

Value as_height(Builder& b, Value x, int axis, const std::function<Value(Value)>& on_image) {
  Shape shape = b.shape(x);
  const int64_t outer = element_count({shape.begin(), shape.begin() + axis});
  const int64_t inner = element_count({shape.begin() + axis + 1, shape.end()});
  const Value image = on_image(b.reshape(x, {outer, shape[axis], 1, inner}));
  shape[axis] = b.shape(image)[1];
  return b.reshape(image, shape);
}

Value positions_along(Builder& b, Value x, int axis, DType type) {
  const int64_t size = b.shape(x)[b.axis_of(x, axis)];
  std::vector<int64_t> positions(host_elements(size));
  std::iota(positions.begin(), positions.end(), 0);
  return compose::along_axis(b, b.constant(Constant::of({size}, positions, type)), x, axis);
}

}  // namespace clpace::ort
