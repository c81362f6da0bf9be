#include "compose/scatter.h"

#include <algorithm>

#include "compose/arithmetic.h"
#include "compose/movement.h"
#include "graph/limits.h"

namespace clpace::compose {
namespace {

// Enough for any arithmetic on shapes.
constexpr int64_t kMaxFoldedUpdates = 64;

// The scatter of consecutive rows.
Value splice(Builder& b, Value data, int64_t first, Value updates, std::optional<Fn> combine) {
  const int64_t count = b.shape(updates)[0];
  std::vector<Value> parts = split(b, data, 0, {first, count, b.shape(data)[0] - first - count});
  parts[1] = combine ? b.apply(*combine, {parts[1], updates}) : updates;
  return b.concat(parts, 0);
}

Value scatter_rows(Builder& b, Value data, Value targets, Value updates,
                   std::optional<Fn> combine) {
  const std::optional<Constant> known = b.known(targets);
  const std::vector<int64_t> rows = known ? expandable(*known).integers() : std::vector<int64_t>();
  if (rows.empty()) return b.scatter(data, targets, updates, {combine});

  // The updates can then be made in their place, which leaves one copy at most.
  const auto is_gap = [](int64_t row, int64_t next) { return next != row + 1; };
  if ((rows.front() == 0 || rows.back() + 1 == b.shape(data)[0]) &&
      std::adjacent_find(rows.begin(), rows.end(), is_gap) == rows.end()) {
    return splice(b, data, rows.front(), updates, combine);
  }
  if (!b.known(data) || !b.known(updates) || rows.size() > kMaxFoldedUpdates) {
    return b.scatter(data, targets, updates, {combine});
  }
  int64_t next = 0;
  for (const int64_t row : rows) {
    data = splice(b, data, row, slice_axis(b, updates, 0, next++, 1), combine);
  }
  return data;
}

Value clamped(Builder& b, Value x, int64_t highest) {
  return b.apply(Fn::kMin, {with_scalar(b, Fn::kMax, x, 0), b.scalar(highest, b.type(x))});
}

}  // namespace

Value merge_leading_axes(Builder& b, Value x, size_t count) {
  Shape shape = b.shape(x);
  const auto rest = shape.begin() + static_cast<int64_t>(count);
  const Size rows = element_count({shape.begin(), rest});
  shape.insert(shape.erase(shape.begin(), rest), rows);
  return b.reshape(x, shape);
}

// Each coordinate is looked up in a table of positions, so that the gather checks it.
Value row_numbers(Builder& b, const std::vector<Value>& coordinates, const Shape& shape) {
  const View leading =
      View::dense({shape.begin(), shape.begin() + static_cast<int64_t>(coordinates.size())});
  Value offset = b.scalar(0, DType::kI32);
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const Value table = b.progression(0, 1, shape[axis], DType::kI32);
    const Value stride = b.size(leading.strides[axis], DType::kI32);
    offset = b.apply(Fn::kAdd,
                     {offset, b.apply(Fn::kMul, {b.gather(table, coordinates[axis], 0), stride})});
  }
  return offset;
}

std::vector<Value> element_coordinates(Builder& b, Value data, Value indices, int axis) {
  require(b.rank(data) == b.rank(indices), "the data and the indices differ in rank");
  std::vector<Value> coordinates;
  for (const int other : identity_order(b.rank(data))) {
    coordinates.push_back(other == axis ? indices
                                        : positions_along(b, indices, other, DType::kI32));
  }
  return coordinates;
}

Value scatter(Builder& b, Value data, const std::vector<Value>& coordinates, Value updates,
              std::optional<Fn> combine) {
  const Shape shape = b.shape(data);
  const DType type = b.type(data);
  require(coordinates.size() <= shape.size(), "the indices do not fit the data ", shape);
  require(b.type(updates) == type, "the updates and the data differ in type");
  const Value targets = row_numbers(b, coordinates, shape);
  const auto rest = shape.begin() + static_cast<int64_t>(coordinates.size());
  Shape expected = b.shape(targets);
  expected.insert(expected.end(), rest, shape.end());
  require(b.shape(updates) == expected, "the updates have the shape ", b.shape(updates), ", not ",
          expected);

  const DType computed = combine && size_of(type) < 4 ? DType::kI32 : type;
  if (type == DType::kBool && combine == Fn::kAdd) combine = Fn::kMax;
  const int64_t count = element_count(b.shape(targets));
  const auto as_rows = [&](Value x, int64_t rows) {
    return b.reshape(b.cast(x, computed), {rows, element_count({rest, shape.end()})});
  };
  data = as_rows(data, element_count({shape.begin(), rest}));
  updates = as_rows(updates, count);
  return b.cast(
      b.reshape(scatter_rows(b, data, b.reshape(targets, {count}), updates, combine), shape), type);
}

Value update_block(Builder& b, Value data, Value block, Value corner) {
  const Shape shape = b.shape(data);
  const Shape sizes = b.shape(block);
  require(sizes.size() == shape.size() && b.shape(corner) == Shape{b.rank(data)} &&
              std::equal(sizes.begin(), sizes.end(), shape.begin(), std::less_equal<>()),
          "the update ", sizes, " does not fit the data ", shape);
  require(!is_float(b.type(corner)), "its start is not of an integer type");
  if (element_count(sizes) == 0) return data;

  Value inside = b.scalar(1, DType::kBool);
  for (int axis = 0; axis < b.rank(data); ++axis) {
    if (sizes[axis] == shape[axis]) continue;
    const Value start = clamped(b, slice_axis(b, corner, 0, axis, 1), shape[axis] - sizes[axis]);
    const Value wanted = b.apply(Fn::kSub, {positions_along(b, data, axis, b.type(start)), start});
    const Value nearest = clamped(b, wanted, sizes[axis] - 1);
    inside = b.apply(Fn::kAnd, {inside, b.apply(Fn::kEqual, {wanted, nearest})});
    if (sizes[axis] > 1) block = b.gather(block, b.reshape(nearest, {shape[axis]}), axis);
  }
  return b.apply(Fn::kSelect, {inside, block, data});
}

}  // namespace clpace::compose
