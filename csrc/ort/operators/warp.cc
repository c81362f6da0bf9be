// Operators that read an image at computed places.
#include "ort/operators.h"

namespace clpace::ort {
namespace {

op::Warp warp_of(const Node& node) {
  using Filter = op::Warp::Filter;
  using Outside = op::Warp::Outside;
  // Opset 20 renamed the modes.
  static const std::map<std::string, Filter> filters = {{"nearest", Filter::kNearest},
                                                        {"linear", Filter::kLinear},
                                                        {"bilinear", Filter::kLinear},
                                                        {"cubic", Filter::kCubic},
                                                        {"bicubic", Filter::kCubic}};
  static const std::map<std::string, Outside> paddings = {
      {"zeros", Outside::kZero}, {"border", Outside::kEdge}, {"reflection", Outside::kMirror}};
  const auto filter = filters.find(node.text("mode", "linear"));
  const auto padding = paddings.find(node.text("padding_mode", "zeros"));
  require(filter != filters.end() && padding != paddings.end(), "its mode or padding is unknown");
  return {filter->second, padding->second, node.flag("align_corners")};
}

void check_grid_sample(const Node& node) {
  warp_of(node);
  const size_t rank = node.input(0)->shape.value_or(Shape(4)).size();
  require(rank == 4 || rank == 5, "only 2-D and 3-D grids are implemented");
}

Value grid_sample(Call& c) {
  return channels_first(c.b, c.b.warp(channels_last(c.b, c[0]), c[1], warp_of(c.node)));
}

// Where the middles of so many pixels lie, from -1 to 1. A single aligned one is at 1.
std::vector<float> pixel_places(int64_t count, bool align_corners) {
  std::vector<float> places(host_elements(count));
  const double step = 2.0 / std::max<int64_t>(align_corners ? count - 1 : count, 1);
  for (size_t i = 0; i < places.size(); ++i) {
    places[i] = static_cast<float>(1 - (places.size() - i - (align_corners ? 1 : 0.5)) * step);
  }
  return places;
}

// A sum of one term for each axis, which is elementwise and needs no table of all points.
Value affine_grid(Call& c) {
  const std::vector<int64_t> sizes = c.integers(1);
  require(sizes.size() == 4 || sizes.size() == 5, "only 2-D and 3-D grids are implemented");
  const auto axes = static_cast<int64_t>(sizes.size()) - 2;
  require(c.b.shape(c[0]) == Shape{sizes[0], axes, axes + 1}, "the matrices ", c.b.shape(c[0]),
          " do not fit the size ", sizes);
  Shape column_shape(sizes.size(), 1);
  column_shape.front() = sizes[0];
  column_shape.back() = axes;
  const auto column = [&](int64_t i) {
    return c.b.reshape(compose::slice_axis(c.b, c[0], 2, i, 1), column_shape);
  };
  Value grid = column(axes);
  for (int axis = 1; axis <= axes; ++axis) {
    Shape line(sizes.size(), 1);
    line[axis] = sizes[axis + 1];
    const Constant places =
        Constant::of(line, pixel_places(line[axis], c.node.flag("align_corners")));
    grid = c.apply(Fn::kAdd, grid, c.apply(Fn::kMul, column(axes - axis), c.b.constant(places)));
  }
  return grid;
}

}  // namespace

Operators warp_operators() {
  const auto named = [](std::string_view name, int first_version, int last_version) {
    return Operator{name, first_version, last_version, kFloat, grid_sample}.limited(
        check_grid_sample, "2-D and 3-D");
  };
  return {Operator{"AffineGrid", 20, 20, kFloat, affine_grid}.planning({1}),
          named("GridSample", 16, 22), named("com.microsoft.GridSample", 1, 1)};
}

}  // namespace clpace::ort
