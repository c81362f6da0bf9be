// Operators that pick elements by position.
#include <algorithm>

#include "compose/scatter.h"
#include "ort/operators.h"

namespace clpace::ort {
namespace {

using compose::positions_along;

Value slice(Call& c) {
  const Shape firsts = c.sizes("starts", 1);
  const Shape ends = c.sizes("ends", 2);
  const Shape strides = c.has(4) ? c.sizes(4) : Shape(firsts.size(), 1);
  const Axes axes = c.axes_or_all(c.integers("axes", 3));
  require(ends.size() == firsts.size() && strides.size() == firsts.size() &&
              axes.size() >= firsts.size(),
          "the starts, ends, axes and steps differ in length");

  Shape sizes = c.b.shape(c[0]);
  Shape starts(sizes.size(), 0);
  Shape steps(sizes.size(), 1);
  for (size_t i = 0; i < firsts.size(); ++i) {
    const int axis = axes[i];
    const Size size = sizes[axis];
    const int64_t step = std::clamp<int64_t>(strides[i], -kMaxElements, kMaxElements);
    require(step != 0, "a step is zero");
    if (size == 0) continue;
    const auto from_front = [&](Size index) { return index < 0 ? index + size : index; };
    const Size last = step > 0 ? size : size - 1;
    const Size start = std::clamp<Size>(from_front(firsts[i]), 0, last);
    Size end = std::clamp<Size>(from_front(ends[i]), step > 0 ? 0 : -1, last);
    // ONNX Runtime reads the largest integers as "to the end" in either direction.
    if (step < 0 && (ends[i] == INT32_MAX || ends[i] == INT64_MAX)) end = -1;
    const Size distance = std::max<Size>(step > 0 ? end - start : start - end, 0);
    starts[axis] = start;
    steps[axis] = step;
    sizes[axis] = ceil_div(distance, std::abs(step));
  }
  return c.b.slice(c[0], starts, steps, sizes);
}

Value gather(Call& c) { return c.b.gather(c[0], c[1], c.axis(0)); }

// Takes the elements at these coordinates along the leading axes of the data.
Value gather_at(Call& c, const std::vector<Value>& coordinates) {
  const Value rows = compose::merge_leading_axes(c.b, c[0], coordinates.size());
  return c.b.gather(rows, compose::row_numbers(c.b, coordinates, c.b.shape(c[0])), 0);
}

Value gather_elements(Call& c) {
  return gather_at(c, compose::element_coordinates(c.b, c[0], c[1], c.axis(0)));
}

Value gather_nd(Call& c) {
  const int64_t batch_axes = c.node.integer("batch_dims", 0);
  const int64_t depth = c.b.shape(c[1])[c.b.axis_of(c[1], -1)];
  require(batch_axes >= 0 && batch_axes < c.b.rank(c[1]) && depth > 0 &&
              batch_axes + depth <= c.b.rank(c[0]),
          "the indices ", c.b.shape(c[1]), " do not fit the data ", c.b.shape(c[0]));
  std::vector<Value> coordinates = compose::unstack(c.b, c[1], -1, depth);
  for (int axis = 0; axis < batch_axes; ++axis) {
    const Value item = positions_along(c.b, coordinates.back(), axis, DType::kI32);
    coordinates.insert(coordinates.begin() + axis, item);
  }
  return gather_at(c, coordinates);
}

Value reverse_sequence(Call& c) {
  Builder& b = c.b;
  const int time_axis = b.axis_of(c[0], c.node.integer("time_axis", 0));
  require(time_axis <= 1 && c.node.integer("batch_axis", 1) == 1 - time_axis,
          "its axes are not the first two");
  const Shape sizes = b.shape(c[0]);
  const Value table = b.broadcast(b.scalar(0, DType::kI64), {sizes[0], sizes[b.axis_of(c[0], 1)]});
  const Value time = positions_along(b, table, time_axis, DType::kI64);
  const Value length = compose::along_axis(b, c[1], table, 1 - time_axis);
  const Value mirrored = c.with(Fn::kSub, c.apply(Fn::kSub, length, time), 1);
  const Value source = c.select(c.apply(Fn::kLess, time, length), mirrored, time);
  // A negative length fails the run, as one that is too great does.
  const Value beyond = b.scalar(sizes[time_axis], DType::kI64);
  std::vector<Value> coordinates(2, positions_along(b, table, 1 - time_axis, DType::kI32));
  coordinates[time_axis] =
      b.broadcast(c.select(c.with(Fn::kLess, length, 0), beyond, source), b.shape(table));
  return gather_at(c, coordinates);
}

Value one_hot(Call& c) {
  Builder& b = c.b;
  const Shape depth = c.integers(1);
  require(depth.size() == 1 && depth[0] > 0, "the depth must be one positive number");
  const auto axis = static_cast<int>(
      std::clamp<int64_t>(c.node.integer("axis", -1), -kMaxElements, kMaxElements));
  Value index = b.cast(c[0], DType::kI64);
  const Value from_end = c.apply(Fn::kAdd, index, b.scalar(depth[0], DType::kI64));
  index = c.select(c.with(Fn::kLess, index, 0), from_end, index);
  const std::vector<Value> off_and_on = compose::split(b, c[2], 0, {1, 1});
  return c.select(compose::one_hot(b, index, axis, depth[0]), off_and_on[1], off_and_on[0]);
}

Value trilu(Call& c) {
  const Value column = positions_along(c.b, c[0], -1, DType::kI32);
  const Value diagonal = c.apply(Fn::kSub, column, positions_along(c.b, c[0], -2, DType::kI32));
  const Size offset = c.has(1) ? c.size(1) : Size(0);
  const Value limit = c.b.size(std::clamp<Size>(offset, -kMaxElements, kMaxElements), DType::kI32);
  const Value kept = c.node.flag("upper", true) ? c.apply(Fn::kLessEqual, limit, diagonal)
                                                : c.apply(Fn::kLessEqual, diagonal, limit);
  return c.select(kept, c[0], compose::scalar_like(c.b, c[0], 0));
}

}  // namespace

Operators indexing_operators() {
  return folding({
      {"Gather", 1, 13, kAny, gather},
      {"GatherElements", 11, 13, kAny, gather_elements},
      {"GatherND", 11, 13, kAny, gather_nd},
      Operator{"OneHot", 9, 28, kAny, one_hot}.planning({1}),
      {"ReverseSequence", 10, 28, kAny, reverse_sequence},
      Operator{"Slice", 1, 13, kAny, slice}.planning({1, 2, 3, 4}),
      Operator{"Trilu", 14, 14, kAny, trilu}.planning({1}),
  });
}

}  // namespace clpace::ort
