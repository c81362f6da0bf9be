// Pools.
#include "ort/operators/layers.h"

namespace clpace::ort {
namespace {

// As in ONNX Runtime, a window that overhangs by less than a stride still gives one result.
Value pool_height(Builder& b, Value image, op::Pool::Kind kind, const op::Slide& slide,
                  bool round_up) {
  const Size excess = overhang(slide, b.shape(image)[1]);
  if (excess >= slide.stride) return compose::slice_axis(b, image, 1, 0, 0);
  return b.pool(image, {kind, {slide, op::Slide()}}, round_up || excess > 0);
}

bool keeps_every_element(const op::Slide& slide) {
  return slide.size == 1 && slide.stride == 1 && slide.pad_before == 0 && slide.pad_after == 0;
}

// A box is separable, so the axes that one 2-D pool cannot take are pooled one at a time.
Value pool(Call& c, Value x, op::Pool::Kind kind) {
  Builder& b = c.b;
  const Shape sizes = spatial_sizes(b, x);
  Slides slides = slides_over(c.node, c.node.integers("kernel_shape"), sizes);
  const bool round_up = c.node.flag("ceil_mode");
  x = channels_last(b, x);
  const size_t height = slides.size() == 3 ? 1 : 0;
  if (slides.size() == height + 2 && overhang(slides[height], sizes[height]) <= 0 &&
      overhang(slides.back(), sizes.back()) <= 0) {
    const op::Pool flat{kind, {slides[height], slides.back()}};
    x = compose::by_slices(b, x, [&](Value images) { return b.pool(images, flat, round_up); });
    slides.resize(height);
  }
  for (size_t i = 0; i < slides.size(); ++i) {
    if (keeps_every_element(slides[i])) continue;
    x = compose::as_height(b, x, static_cast<int>(i) + 1, [&](Value image) {
      return pool_height(b, image, kind, slides[i], round_up);
    });
  }
  return channels_first(b, x);
}

void check_pool(const Node& node) {
  require(!node.has_output(1), "the indices output is not implemented");
  const Shape dilations = node.integers("dilations");
  require(!pads_to_same(node) || dilations == Shape(dilations.size(), 1),
          "ONNX and ONNX Runtime disagree on SAME padding for a dilated window");
}

Value max_pool(Call& c) { return pool(c, c.b.cast(c[0], DType::kF32), op::Pool::Kind::kMax); }

Value average_pool(Call& c) {
  using Kind = op::Pool::Kind;
  return pool(c, c[0],
              c.node.flag("count_include_pad") ? Kind::kAverageWithPadding : Kind::kAverage);
}

// The p-th root of what `sum` makes of the p-th powers.
Value lp_norm(Call& c, const std::function<Value(Value)>& sum) {
  const auto p = static_cast<double>(c.node.integer("p", 2));
  return c.with(Fn::kPow, sum(c.with(Fn::kPow, c.apply(Fn::kAbs, c[0]), p)), 1 / p);
}

void check_lp_pool(const Node& node) {
  check_pool(node);
  require(!node.flag("ceil_mode"), "ceil_mode is not implemented");
}

Value lp_pool(Call& c) {
  const auto taps = static_cast<double>(element_count(c.node.integers("kernel_shape")));
  return lp_norm(c, [&](Value powers) {
    return c.with(Fn::kMul, pool(c, powers, op::Pool::Kind::kAverageWithPadding), taps);
  });
}

Value global_lp_pool(Call& c) {
  return lp_norm(c, [&](Value powers) {
    return c.b.reduce(powers, op::Reduce::Kind::kSum, c.axes_from(2), true);
  });
}

Operator::Translate global_pool(op::Reduce::Kind kind) {
  return [kind](Call& c) {
    Axes axes = c.axes_from(2);
    for (int& axis : axes) --axis;
    return channels_first(c.b, c.b.reduce(channels_last(c.b, c[0]), kind, axes, true));
  };
}

}  // namespace

Operators pooling_operators() {
  return {
      Operator{"AveragePool", 7, 22, kFloat, average_pool}.limited(check_pool,
                                                                   "no dilation with SAME padding"),
      {"GlobalAveragePool", 1, 22, kFloat, global_pool(op::Reduce::Kind::kMean)},
      {"GlobalLpPool", 2, 22, kFloat, global_lp_pool},
      {"GlobalMaxPool", 1, 22, kFloat, global_pool(op::Reduce::Kind::kMax)},
      Operator{"LpPool", 2, 22, kFloat, lp_pool}.limited(
          check_lp_pool, "no ceil_mode; no dilation with SAME padding"),
      Operator{"MaxPool", 1, 22, kNumber, max_pool}.limited(
          check_pool, "no indices; no dilation with SAME padding"),
  };
}

}  // namespace clpace::ort
