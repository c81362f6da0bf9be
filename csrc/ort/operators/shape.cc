// Operators that read shapes, change only the shape, or make a tensor from one.
#include <algorithm>
#include <cmath>

#include "ort/operators.h"

namespace clpace::ort {
namespace {

Value shape(Call& c) {
  const Shape sizes = c.b.shape(c[0]);
  const int64_t rank = c.b.rank(c[0]);
  const auto bound = [&](const char* attribute, int64_t otherwise) {
    const int64_t axis = c.node.integer(attribute, otherwise);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", rank));
  return c.b.sizes({end - start}, Shape(sizes.begin() + start, sizes.begin() + end), DType::kI64);
}

Value size(Call& c) { return c.b.size(element_count(c.b.shape(c[0])), DType::kI64); }

Value constant_of_shape(Call& c) {
  const Attribute* value = c.node.find("value");
  const Value fill = value && value->tensor ? c.b.constant(*value->tensor) : c.b.scalar(0.0F);
  return c.b.broadcast(c.b.reshape(fill, {}), c.sizes(0));
}

template <typename Number>
Constant progression(const std::vector<Number>& starts, const std::vector<Number>& limits,
                     const std::vector<Number>& deltas) {
  require(starts.size() == 1 && limits.size() == 1 && deltas.size() == 1 && deltas[0] != 0,
          "it needs three scalars, and a step that is not zero");
  const double steps = std::ceil((static_cast<double>(limits[0]) - starts[0]) / deltas[0]);
  require(steps <= kMaxElements, "the range is too long");
  std::vector<Number> values(host_elements(std::llround(std::max(steps, 0.0))));
  for (size_t i = 0; i < values.size(); ++i) {
    // Integers wrap in the product, and come back into range in the sum.
    using Wide = std::conditional_t<std::is_integral_v<Number>, uint64_t, Number>;
    values[i] = static_cast<Wide>(starts[0]) + static_cast<Wide>(i) * static_cast<Wide>(deltas[0]);
  }
  return Constant::of({static_cast<int64_t>(values.size())}, values);
}

Value range(Call& c) {
  if (!is_float(c.output_type()) && (c.sizes(0).is_open() || c.sizes(1).is_open())) {
    const auto is_moderate = [](Size size) {
      return size >= -kMaxElements && size <= kMaxElements;
    };
    const Size start = c.size(0);
    const int64_t step = c.integer(2);
    if (step > 0 && is_moderate(step) && is_moderate(start) && is_moderate(c.size(1)) &&
        c.size(1) > start)
      return c.b.progression(start, step, ceil_div(c.size(1) - start, step), c.b.type(c[0]));
  }
  return c.b.constant(is_float(c.output_type())
                          ? progression(c.reals(0), c.reals(1), c.reals(2))
                          : progression(c.integers(0), c.integers(1), c.integers(2)));
}

Value reshape(Call& c) {
  Shape sizes = c.sizes(1);
  if (!c.node.flag("allowzero")) {
    for (int64_t axis = 0; axis < static_cast<int64_t>(sizes.size()); ++axis) {
      if (sizes[axis] == 0) sizes[axis] = c.b.shape(c[0])[c.b.axis_of(c[0], axis)];
    }
  }
  return c.b.reshape(c[0], sizes);
}

Value flatten(Call& c) {
  const Shape sizes = c.b.shape(c[0]);
  const int rank = c.b.rank(c[0]);
  const auto cut = sizes.begin() + (c.node.integer("axis", 1) == rank ? rank : c.axis(1));
  return c.b.reshape(c[0],
                     {element_count({sizes.begin(), cut}), element_count({cut, sizes.end()})});
}

Value squeeze(Call& c) { return compose::squeeze(c.b, c[0], c.axes(c.integers("axes", 1))); }

Value unsqueeze(Call& c) {
  std::vector<int64_t> axes = c.integers("axes", 1);
  const int64_t rank = c.b.rank(c[0]) + static_cast<int64_t>(axes.size());
  for (int64_t& axis : axes) {
    require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
    if (axis < 0) axis += rank;
  }
  std::sort(axes.begin(), axes.end());
  require(std::adjacent_find(axes.begin(), axes.end()) == axes.end(), "an axis is repeated");
  Value x = c[0];
  for (const int64_t axis : axes) x = compose::insert_axis(c.b, x, static_cast<int>(axis));
  return x;
}

Value expand(Call& c) { return c.b.broadcast(c[0], broadcast_shapes(c.b.shape(c[0]), c.sizes(1))); }

}  // namespace

Operators shape_operators() {
  return folding({
      Operator{"ConstantOfShape", 9, 25, kAny, constant_of_shape}.planning({0}),
      Operator{"Expand", 8, 13, kAny, expand}.planning({1}),
      {"Flatten", 1, 25, kAny, flatten},
      Operator{"Range", 11, 27, kNumber, range}.planning({0, 1, 2}),
      Operator{"Reshape", 5, 25, kAny, reshape}.planning({1}),
      Operator{"Shape", 1, 25, kAny, shape}.folding(Folds::kAlways),
      Operator{"Size", 1, 25, kAny, size}.folding(Folds::kAlways),
      Operator{"Squeeze", 1, 25, kAny, squeeze}.planning({1}),
      Operator{"Unsqueeze", 1, 25, kAny, unsqueeze}.planning({1}),
  });
}

}  // namespace clpace::ort
