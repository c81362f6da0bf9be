// Convolutions, pools and matrix products.
#include <algorithm>

#include "compose/convolution.h"
#include "compose/movement.h"
#include "ort/layers.h"
#include "ort/operators.h"

namespace clpace::ort {
namespace {

using Slides = std::vector<op::Slide>;

Shape spatial_sizes(const Builder& b, Value x) {
  const Shape shape = b.shape(x);
  require(shape.size() >= 3, "the shape ", shape, " has no spatial axis");
  return {shape.begin() + 2, shape.end()};
}

Shape attribute_list(const Node& node, const char* name, size_t length, int64_t otherwise) {
  Shape values = node.integers(name, Shape(length, otherwise));
  require(values.size() == length, name, ' ', values, " should have ", length, " entries");
  for (const int64_t value : values) {
    require(value >= otherwise && value <= kMaxElements, name, ' ', values, " is out of range");
  }
  return values;
}

std::string auto_pad(const Node& node) { return node.text("auto_pad", "NOTSET"); }
bool pads_to_same(const Node& node) { return contains(auto_pad(node), "SAME"); }

// The window that the attributes describe, before any SAME padding.
Slides explicit_slides(const Node& node, const Shape& taps, size_t rank) {
  require(taps.size() == rank, "the window ", taps, " does not match the input's rank");
  element_count(taps);
  const Shape strides = attribute_list(node, "strides", rank, 1);
  const Shape dilations = attribute_list(node, "dilations", rank, 1);
  const Shape pads =
      auto_pad(node) == "NOTSET" ? attribute_list(node, "pads", 2 * rank, 0) : Shape(2 * rank, 0);
  Slides slides(rank);
  for (size_t i = 0; i < rank; ++i) {
    slides[i] = {taps[i], strides[i], dilations[i], pads[i], pads[rank + i]};
  }
  return slides;
}

Slides slides_over(const Node& node, const Shape& taps, const Shape& sizes) {
  Slides slides = explicit_slides(node, taps, sizes.size());
  for (size_t i = 0; i < slides.size() && pads_to_same(node); ++i) {
    slides[i] = compose::same_padding(slides[i], sizes[i], auto_pad(node) == "SAME_LOWER");
  }
  return slides;
}

// A 1-D convolution is a 2-D one of height 1.
Value with_height(Builder& b, Value x) {
  return b.rank(x) == 3 ? compose::insert_axis(b, x, 2) : x;
}

template <typename Axis>
std::array<Axis, 2> with_height(const std::vector<Axis>& axes) {
  require(axes.size() <= 2, "only 1-D and 2-D convolutions are implemented");
  return {axes.size() == 2 ? axes.front() : Axis(), axes.back()};
}

Value finish_convolution(Builder& b, Value image, std::optional<Value> bias, int rank) {
  if (bias) image = b.apply(Fn::kAdd, {image, *bias});
  const Value result = channels_first(b, image);
  return rank == 3 ? compose::remove_axes(b, result, {2}) : result;
}

std::optional<Value> bias_of(const Call& c) { return c.has(2) ? c.inputs[2] : std::nullopt; }

Value conv(Call& c) { return convolve(c, c[0], c[1], bias_of(c)); }

std::vector<compose::Scatter> scatters(const Node& node, const Shape& taps, const Shape& sizes) {
  const Slides slides = explicit_slides(node, taps, sizes.size());
  const Shape extra = attribute_list(node, "output_padding", sizes.size(), 0);
  Shape wanted = node.integers("output_shape");
  if (wanted.size() == sizes.size() + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  require(wanted.empty() || wanted.size() == sizes.size(), "output_shape has the wrong length");
  element_count(wanted);

  std::vector<compose::Scatter> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const op::Slide& slide = slides[i];
    const int64_t full = (sizes[i] - 1) * slide.stride + slide.span() + extra[i];
    compose::Scatter axis{full - slide.pad_before - slide.pad_after, slide.stride, slide.dilation,
                          slide.pad_before};
    if (!wanted.empty() || pads_to_same(node)) {
      axis.output_size = wanted.empty() ? std::min(sizes[i] * slide.stride, full) : wanted[i];
      const int64_t cropped = std::max<int64_t>(full - axis.output_size, 0);
      axis.crop_before = auto_pad(node) == "SAME_UPPER" ? cropped / 2 : cropped - cropped / 2;
    }
    axes.push_back(axis);
  }
  return axes;
}

Value conv_transpose(Call& c) {
  Builder& b = c.b;
  const auto axes = with_height(scatters(c.node, spatial_sizes(b, c[1]), spatial_sizes(b, c[0])));
  const int64_t groups = c.node.integer("group", 1);
  require(groups > 0, "the number of groups must be positive");
  // The filter arrives as [input channels, output channels per group, height, width].
  const Shape in = b.shape(with_height(b, c[1]));
  const Value grouped = b.reshape(c[1], {groups, in[0] / groups, in[1], in[2], in[3]});
  const Value filter = b.reshape(b.transpose(grouped, {3, 4, 1, 0, 2}),
                                 {in[2], in[3], in[0] / groups, groups * in[1]});
  const Value image = channels_last(b, with_height(b, c[0]));
  return finish_convolution(b, compose::transposed_conv(b, image, filter, axes, groups), bias_of(c),
                            b.rank(c[0]));
}

// How far a window reaches past the padded input, even at its first position.
int64_t overhang(const op::Slide& slide, int64_t size) {
  return slide.span() - slide.pad_before - size - slide.pad_after;
}

// As in ONNX Runtime, a window that overhangs by less than a stride still gives one result.
Value pool_height(Builder& b, Value image, op::Pool::Kind kind, const op::Slide& slide,
                  bool round_up) {
  const int64_t excess = overhang(slide, b.shape(image)[1]);
  if (excess >= slide.stride) return compose::slice_axis(b, image, 1, 0, 0);
  return b.pool(image, {kind, {slide, op::Slide()}}, round_up || excess > 0);
}

// A box is separable, so a window of any rank can be pooled one axis at a time.
Value pool(Call& c, Value x, op::Pool::Kind kind) {
  Builder& b = c.b;
  const Shape sizes = spatial_sizes(b, x);
  const Slides slides = slides_over(c.node, c.node.integers("kernel_shape"), sizes);
  const bool round_up = c.node.flag("ceil_mode");
  x = channels_last(b, x);
  if (slides.size() == 2 && overhang(slides[0], sizes[0]) <= 0 &&
      overhang(slides[1], sizes[1]) <= 0) {
    return channels_first(b, b.pool(x, {kind, with_height(slides)}, round_up));
  }
  int axis = 1;
  for (const op::Slide& slide : slides) {
    x = as_height(b, x, axis++,
                  [&](Value image) { return pool_height(b, image, kind, slide, round_up); });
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

Value gemm(Call& c) {
  const auto operand = [&](size_t index, const char* transposed) {
    Axes order = identity_order(c.b.rank(c[index]));
    if (c.node.flag(transposed) && order.size() >= 2) std::reverse(order.end() - 2, order.end());
    return c.b.transpose(c[index], order);
  };
  const auto scaled = [&](Value x, const char* attribute) {
    const float factor = c.node.real(attribute, 1);
    return factor == 1 ? x : c.with(Fn::kMul, x, factor);
  };
  const Value left = operand(0, "transA");
  const Value product = scaled(multiply_matrices(c.b, left, operand(1, "transB")), "alpha");
  if (!c.has(2) || c.node.real("beta", 1) == 0) return product;
  return c.apply(Fn::kAdd, product, scaled(c[2], "beta"));
}

}  // namespace

void check_convolution(const Node& node, size_t filter_index) {
  size_t spatial_rank = node.integers("kernel_shape").size();
  for (const Tensor* tensor : {node.input(0), node.input(filter_index)}) {
    if (tensor && tensor->shape) spatial_rank = tensor->shape->size() - 2;
  }
  require(spatial_rank == 1 || spatial_rank == 2, "only 1-D and 2-D convolutions are implemented");
}

Value convolve(Call& c, Value x, Value filter, std::optional<Value> bias) {
  Builder& b = c.b;
  op::Conv conv;
  conv.window = with_height(slides_over(c.node, spatial_sizes(b, filter), spatial_sizes(b, x)));
  conv.groups = c.node.integer("group", 1);
  const Value image = channels_last(b, with_height(b, x));
  filter = b.transpose(with_height(b, filter), {2, 3, 1, 0});
  return finish_convolution(b, b.conv(image, filter, conv), bias, b.rank(x));
}

Value multiply_matrices(Builder& b, Value left, Value right) {
  Axes added;
  if (b.rank(left) == 1) {
    left = compose::insert_axis(b, left, 0);
    added.push_back(-2);
  }
  if (b.rank(right) == 1) {
    right = compose::insert_axis(b, right, 1);
    added.push_back(-1);
  }
  return compose::remove_axes(b, b.matmul(left, right), added);
}

Operators layer_operators() {
  constexpr Types kFloat = Types::kFloat;
  constexpr Operator::Check kCheckConv = [](const Node& node) { check_convolution(node, 1); };
  return {
      Operator{"AveragePool", 7, 22, kFloat, average_pool}.limited(check_pool,
                                                                   "no dilation with SAME padding"),
      Operator{"Conv", 1, 22, kFloat, conv}.limited(kCheckConv, "1-D and 2-D"),
      Operator{"ConvTranspose", 1, 22, kFloat, conv_transpose}.limited(kCheckConv, "1-D and 2-D"),
      {"Gemm", 7, 29, kFloat, gemm},
      {"GlobalAveragePool", 1, 22, kFloat, global_pool(op::Reduce::Kind::kMean)},
      {"GlobalLpPool", 2, 22, kFloat, global_lp_pool},
      {"GlobalMaxPool", 1, 22, kFloat, global_pool(op::Reduce::Kind::kMax)},
      Operator{"LpPool", 2, 22, kFloat, lp_pool}.limited(
          check_lp_pool, "no ceil_mode; no dilation with SAME padding"),
      {"MatMul", 1, 13, kFloat, [](Call& c) { return multiply_matrices(c.b, c[0], c[1]); }},
      Operator{"MaxPool", 1, 22, Types::kNumber, max_pool}.limited(
          check_pool, "no indices; no dilation with SAME padding"),
  };
}

}  // namespace clpace::ort
