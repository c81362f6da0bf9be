// Inputs, constants, elementwise functions and data movement.
#include "graph/builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/fold.h"
#include "graph/limits.h"
#include "graph/pattern.h"

namespace clpace {
namespace {

// Equal for nodes that compute the same thing; empty for the kinds that are not worth merging.
std::vector<int64_t> repeat_key(const Node& node) {
  std::vector<int64_t> key = {static_cast<int64_t>(node.type),
                              static_cast<int64_t>(node.shape.size())};
  for (const Size size : node.shape) {
    const auto [formula, value] = size.identity();
    key.insert(key.end(), {formula, value});
  }
  key.push_back(node.op ? static_cast<int64_t>(node.op->index()) : -1);
  if (node.constant && element_count(node.shape) == 1) {
    for (const std::byte byte : node.constant->bytes()) key.push_back(static_cast<int64_t>(byte));
  } else if (const auto* map = node.as<op::Elementwise>()) {
    key.push_back(static_cast<int64_t>(map->fn));
  } else if (const auto* transpose = node.as<op::Transpose>()) {
    key.insert(key.end(), transpose->order.begin(), transpose->order.end());
  } else if (const auto* gather = node.as<op::Gather>()) {
    key.insert(key.end(), {gather->axis, static_cast<int64_t>(gather->negative)});
  } else if (!node.as<op::Reshape>()) {
    return {};
  }
  key.insert(key.end(), node.operands.begin(), node.operands.end());
  return key;
}

bool accepts(Signature::Domain domain, DType type) {
  switch (domain) {
    case Signature::Domain::kFloat:
      return type == DType::kF32;
    case Signature::Domain::kNumber:
      return type == DType::kF32 || type == DType::kI32 || type == DType::kI64;
    case Signature::Domain::kInt32:
      return type == DType::kI32;
    case Signature::Domain::kBool:
      return type == DType::kBool;
    case Signature::Domain::kAny:
      break;
  }
  return true;
}

}  // namespace

Value Builder::append(Node node) {
  element_count(node.shape);
  std::vector<int64_t> key = repeat_key(node);
  if (!key.empty()) {
    const auto [known, is_new] = repeatable_.emplace(std::move(key), graph_.size());
    if (!is_new) return known->second;
  }
  node.origins = origins_;
  node.levels = levels_of(graph_, node);
  const auto is_known = [&](Value operand) { return is_known_[operand]; };
  is_known_.push_back(
      node.constant ||
      (is_foldable(node) && std::all_of(node.operands.begin(), node.operands.end(), is_known)));
  graph_.nodes.push_back(std::move(node));
  return graph_.size() - 1;
}

Value Builder::add(op::Any op, std::vector<Value> operands, DType type, Shape shape) {
  Node node{type, std::move(shape), std::nullopt, std::move(op), std::move(operands)};
  if (auto folded = fold(graph_, node)) return constant(std::move(*folded));
  if (auto elements = fold_sizes(graph_, node)) return sizes(node.shape, *elements, type);
  for (const Value operand : node.operands) {
    require(element_count(graph_[operand].shape) > 0, "an operand is empty, and the result is not");
  }
  return append(std::move(node));
}

Value Builder::input(DType type, const Shape& shape) {
  graph_.inputs.push_back(append({type, shape}));
  if (element_count(shape) == 0) return constant(Constant::borrow(type, shape, nullptr));
  return graph_.inputs.back();
}

Value Builder::constant(Constant constant) {
  return append({constant.type, constant.view.shape, std::move(constant)});
}

Value Builder::scalar(float value) { return constant(Constant::of({}, std::vector{value})); }

Value Builder::scalar(int64_t value, DType type) {
  return constant(Constant::of({}, std::vector{value}, type));
}

Value Builder::sizes(const Shape& shape, const Shape& elements, DType type) {
  const bool holds_sizes = type == DType::kI32 || type == DType::kI64;
  return add(op::Sizes{holds_sizes ? elements : elements.pinned()}, {}, type, shape);
}

// An open one is a slice of a table that has room for it to grow.
Value Builder::progression(Size start, int64_t step, Size count, DType type) {
  const auto table = [&](int64_t first, int64_t spacing, int64_t length) {
    std::vector<int64_t> values(host_elements(length));
    // They wrap in the product, and come back into range in the sum.
    for (size_t i = 0; i < values.size(); ++i) values[i] = first + uint64_t{i} * spacing;
    return constant(Constant::of({length}, values, type));
  };
  constexpr int64_t kLeastRoom = 4096;
  constexpr int64_t kMostRoom = 1U << 22U;
  const bool is_modest = (start.is_open() || count.is_open()) && step > 0 && step < kMostRoom &&
                         start >= 0 && start < kMostRoom && count > 0 && count < kMostRoom / step;
  if (!is_modest) return table(start, step, count);
  if (count == 1) return sizes({1}, {start}, type);
  int64_t room = kLeastRoom;
  while (room < 2 * (start.value() + count.value() * step)) room *= 2;
  return slice(table(0, 1, room), {start}, {step}, {count});
}

std::optional<Constant> Builder::known(Value value) const {
  if (graph_[value].constant || !is_known_[value]) return graph_[value].constant;
  return fold_pinned(graph_, value);
}

std::optional<Shape> Builder::known_sizes(Value value) const {
  if (const auto* sizes = graph_[value].as<op::Sizes>()) return sizes->elements;
  const std::optional<Constant> constant = known(value);
  return constant ? std::optional<Shape>(expandable(*constant).integers()) : std::nullopt;
}

Value Builder::filled(const Shape& shape, float value) { return broadcast(scalar(value), shape); }

void Builder::promise_levels(Value x, const Levels& levels) {
  Node& node = graph_.nodes[x];
  if (!node.op || node.levels) return;
  node.levels = levels;
  if (node.as<op::Transpose>() || node.as<op::Reshape>()) promise_levels(node.operands[0], levels);
}

int Builder::axis_of(Value value, int64_t axis) const {
  require(axis >= -rank(value) && axis < rank(value), "the shape ", shape(value), " has no axis ",
          axis);
  return static_cast<int>(axis < 0 ? axis + rank(value) : axis);
}

void Builder::require_float(Value value, int wanted_rank) const {
  require(type(value) == DType::kF32, "it is computed on floats only, not ", name_of(type(value)));
  require(wanted_rank < 0 || rank(value) == wanted_rank, "it needs rank ", wanted_rank,
          ", not the shape ", shape(value));
}

Value Builder::with_rank(Value x, size_t rank) {
  Shape sizes = shape(x);
  sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  return reshape(x, sizes);
}

Value Builder::apply(Fn fn, const std::vector<Value>& operands) {
  const Signature signature = signature_of(fn);
  require(static_cast<int>(operands.size()) == signature.arity, signature.name, " takes ",
          signature.arity, " operands");
  const DType operand_type = type(operands.back());
  require(accepts(signature.domain, operand_type), signature.name, " is not computed on ",
          name_of(operand_type));
  Shape result;
  for (size_t i = 0; i < operands.size(); ++i) {
    const DType wanted = fn == Fn::kSelect && i == 0 ? DType::kBool : operand_type;
    require(type(operands[i]) == wanted, signature.name, " has an operand of type ",
            name_of(type(operands[i])), " in place of ", name_of(wanted));
    result = broadcast_shapes(result, shape(operands[i]));
  }
  std::vector<Value> aligned = operands;
  for (Value& operand : aligned) operand = with_rank(operand, result.size());
  return add(op::Elementwise{fn}, aligned, signature.gives_bool ? DType::kBool : operand_type,
             result);
}

Value Builder::cast(Value x, DType to) {
  return type(x) == to ? x : add(op::Elementwise{Fn::kCast}, {x}, to, shape(x));
}

// Positions that follow from an open size mostly just count up, and a slice costs no launch.
std::optional<Value> Builder::consecutive(Value data, Value indices, int axis) {
  const std::optional<Constant>& table = graph_[data].constant;
  if (!is_known_[indices] || rank(indices) == 0 || (table && table->coding)) return std::nullopt;
  const std::optional<Ramp> ramp = ramp_of(graph_, indices);
  Shape sizes = shape(data);
  const Size count = shape(indices).back();
  if (!ramp || ramp->down != 0 || ramp->across != 1 || ramp->first < 0 ||
      ramp->first + count > sizes[axis])
    return std::nullopt;
  Shape starts(sizes.size(), 0);
  starts[axis] = ramp->first;
  sizes[axis] = count;
  const Value run = slice(data, starts, Shape(sizes.size(), 1), sizes);
  sizes.insert(sizes.begin() + axis, rank(indices) - 1, 1);
  return reshape(run, sizes);
}

Value Builder::gather(Value data, Value indices, int axis, op::Gather::Negative negative) {
  axis = axis_of(data, axis);
  require(type(indices) == DType::kI32 || type(indices) == DType::kI64,
          "indices must be int32 or int64, not ", name_of(type(indices)));
  Shape flat = shape(data);
  const Shape index_shape = shape(indices);
  Shape result = flat;
  result.insert(result.erase(result.begin() + axis), index_shape.begin(), index_shape.end());
  const Size length = std::exchange(flat[axis], element_count(index_shape));
  const op::Gather gather{axis, negative};

  const bool is_listed = graph_[indices].constant || graph_[indices].as<op::Sizes>();
  if (auto positions = is_listed && !index_shape.is_open() ? known_sizes(indices) : std::nullopt) {
    for (Size& position : *positions) position = gather.position_of(position, length);
    if (positions->size() == 1) {
      Shape starts(flat.size(), 0);
      starts[axis] = positions->front();
      return reshape(slice(data, starts, Shape(flat.size(), 1), flat), result);
    }
    indices = sizes(index_shape, positions->pinned(), DType::kI32);
  }
  if (const auto run = is_listed ? std::nullopt : consecutive(data, indices, axis))
    return broadcast(*run, result);
  indices = reshape(indices, {flat[axis]});
  return reshape(add(gather, {data, indices}, type(data), flat), result);
}

Value Builder::pad(Value x, const Shape& before, const Shape& after, float value) {
  require_float(x);
  const size_t axes = rank(x);
  require(before.size() == axes && after.size() == axes, "the padding does not match the rank");
  Shape kept = shape(x);
  Shape result = kept;
  Shape starts(axes);
  op::Pad pad{Shape(axes), value};
  for (size_t i = 0; i < axes; ++i) {
    require(is_padding(before[i]) && is_padding(after[i]), "the padding is too large");
    result[i] += before[i] + after[i];
    pad.before[i] = std::max<Size>(before[i], 0);
    starts[i] = pad.before[i] - before[i];
    kept[i] = std::max<Size>(kept[i] - starts[i] + std::min<Size>(after[i], 0), 0);
  }
  if (element_count(kept) == 0) return filled(result, value);
  x = slice(x, starts, Shape(axes, 1), kept);
  return kept == result ? x : add(pad, {x}, type(x), result);
}

Value Builder::concat(const std::vector<Value>& parts, int axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  axis = axis_of(parts[0], axis);
  Shape result = shape(parts[0]);
  Size length = 0;
  std::vector<Value> filled_parts;
  for (const Value part : parts) {
    if (rank(part) == rank(parts[0])) result[axis] = shape(part)[axis];
    require(shape(part) == result && type(part) == type(parts[0]),
            "the parts differ in shape or type");
    length += result[axis];
    if (result[axis] > 0) filled_parts.push_back(part);
  }
  result[axis] = length;
  if (filled_parts.size() == 1) return filled_parts[0];
  return add(op::Concat{axis}, filled_parts, type(parts[0]), result);
}

Value Builder::reshape(Value x, Shape sizes) {
  const Size count = element_count(shape(x));
  if (const auto open = std::find(sizes.begin(), sizes.end(), -1); open != sizes.end()) {
    *open = 1;
    *open = count / std::max<Size>(element_count(sizes), 1);
  }
  require(element_count(sizes) == count, "cannot reshape ", shape(x), " to ", sizes);
  if (graph_[x].as<op::Reshape>()) x = graph_[x].operands[0];
  return stays_equal(sizes, shape(x)) ? x : add(op::Reshape{}, {x}, type(x), sizes);
}

Value Builder::broadcast(Value x, const Shape& sizes) {
  require(broadcast_shapes(shape(x), sizes) == sizes, "cannot broadcast ", shape(x), " to ", sizes);
  x = with_rank(x, sizes.size());
  return sizes == shape(x) ? x : add(op::Broadcast{}, {x}, type(x), sizes);
}

Value Builder::transpose(Value x, const Axes& order) {
  Axes axes = order;
  for (int& axis : axes) axis = axis_of(x, axis);
  const Axes identity = identity_order(rank(x));
  require(std::is_permutation(axes.begin(), axes.end(), identity.begin(), identity.end()), order,
          " does not permute the axes of ", shape(x));
  if (const auto* earlier = graph_[x].as<op::Transpose>()) {
    axes = permute(earlier->order, axes);
    x = graph_[x].operands[0];
  }
  return axes == identity ? x : add(op::Transpose{axes}, {x}, type(x), permute(shape(x), axes));
}

Value Builder::slice(Value x, const Shape& starts, const Shape& steps, const Shape& sizes) {
  const Shape whole = shape(x);
  require(
      starts.size() == whole.size() && steps.size() == whole.size() && sizes.size() == whole.size(),
      "the slice does not match the rank");
  op::Slice slice{starts, steps};
  const bool empty = element_count(sizes) == 0;
  for (size_t i = 0; i < whole.size() && !empty; ++i) {
    if (sizes[i] == 1) slice.steps[i] = 1;
    const auto inside = [&](Size index) { return index >= 0 && index < whole[i]; };
    require(inside(starts[i]) && slice.steps[i] >= -whole[i] && slice.steps[i] <= whole[i] &&
                inside(starts[i] + (sizes[i] - 1) * slice.steps[i]),
            "the slice reaches outside ", whole);
  }
  if (stays_equal(sizes, whole) && slice.steps == Shape(whole.size(), 1)) return x;
  return add(slice, {x}, type(x), sizes);
}

Value Builder::frames(Value x, int axis, int64_t size, int64_t step) {
  axis = axis_of(x, axis);
  Shape result = shape(x);
  const Size length = std::exchange(result[axis], size);
  require(size >= 1 && size <= length && step >= 1, "frames of ", size, " every ", step,
          " do not fit a length of ", length);
  result.insert(result.begin() + axis, (length - size) / step + 1);
  return add(op::Frames{axis, std::min<Size>(step, length)}, {x}, type(x), result);
}

}  // namespace clpace
