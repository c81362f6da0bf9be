#include "ort/call.h"

#include <algorithm>
#include <numeric>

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

std::optional<Constant> Call::constant(size_t index) const {
  if (!has(index)) return std::nullopt;
  const std::optional<Constant>& stored = node.input(index)->constant;
  if (stored) return stored;
  const clpace::Node& value = b.graph()[(*this)[index]];
  return value.shape.is_open() ? std::nullopt : value.constant;
}

Shape Call::sizes(size_t index) const {
  if (!has(index)) return {};
  std::optional<Shape> known = b.known_sizes((*this)[index]);
  if (!known) decline("input ", index, " is not known when the plan is made");
  return std::move(*known);
}

Size Call::size(size_t index) const {
  const Shape values = sizes(index);
  require(values.size() == 1, "input ", index, " is not a single number");
  return values[0];
}

std::vector<int64_t> Call::integers(size_t index) const { return sizes(index); }

int64_t Call::integer(size_t index) const { return size(index); }

std::vector<float> Call::reals(size_t index) const {
  return has(index) ? planned(*this, index).floats() : std::vector<float>();
}

Shape Call::sizes(const std::string& attribute, size_t index) const {
  return has(index) ? sizes(index) : Shape(node.integers(attribute));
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

Value channels_last(Builder& b, Value x) { return b.transpose(x, channels_last_order(b, x)); }

Value channels_first(Builder& b, Value x) {
  return b.transpose(x, inverse_order(channels_last_order(b, x)));
}

}  // namespace clpace::ort
