// Convolutions: plain, transposed and deformable. Col2Im is the last step of a transposed one.
#include <algorithm>

#include "ort/operators/layers.h"

namespace clpace::ort {
namespace {

Shape attribute_list(const Node& node, const char* name, size_t length, int64_t otherwise) {
  Shape values = node.integers(name, Shape(length, otherwise));
  require(values.size() == length, name, ' ', values, " should have ", length, " entries");
  for (const int64_t value : values) {
    require(value >= otherwise && value <= kMaxElements, name, ' ', values, " is out of range");
  }
  return values;
}

std::string auto_pad(const Node& node) { return node.text("auto_pad", "NOTSET"); }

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

// A 1-D convolution is a 2-D one of height 1.
Value with_height(Builder& b, Value x) {
  return b.rank(x) == 3 ? compose::insert_axis(b, x, 2) : x;
}

template <typename Axis>
std::vector<Axis> with_height(std::vector<Axis> axes) {
  if (axes.size() == 1) axes.insert(axes.begin(), Axis());
  return axes;
}

// The order that moves a filter's axes of channels behind its taps, and swaps the first two.
Axes taps_first(int rank, int leading) {
  Axes order = identity_order(rank);
  std::rotate(order.begin(), order.begin() + leading, order.end());
  std::swap(order[rank - leading], order[rank - leading + 1]);
  return order;
}

Value finish_convolution(Builder& b, Value image, std::optional<Value> bias, int rank) {
  if (bias) {
    image = compose::by_slices(b, image, [&](Value x) { return b.apply(Fn::kAdd, {x, *bias}); });
  }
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
    const Size full = (sizes[i] - 1) * slide.stride + slide.span() + extra[i];
    compose::Scatter axis{full - slide.pad_before - slide.pad_after, slide.stride, slide.dilation,
                          slide.pad_before};
    if (!wanted.empty() || pads_to_same(node)) {
      axis.output_size = wanted.empty() ? std::min<Size>(sizes[i] * slide.stride, full) : wanted[i];
      const int64_t cropped = std::max<Size>(full - axis.output_size, 0);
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
  // The filter arrives as [input channels, output channels per group, taps...].
  const Shape in = b.shape(with_height(b, c[1]));
  Shape grouped = in;
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  Shape taps(in.begin() + 2, in.end());
  taps.insert(taps.end(), {in[0] / groups, groups * in[1]});
  const Axes order = taps_first(static_cast<int>(grouped.size()), 3);
  const Value filter = b.reshape(b.transpose(b.reshape(c[1], grouped), order), taps);
  const Value image = channels_last(b, with_height(b, c[0]));
  return finish_convolution(b, compose::transposed_conv(b, image, filter, axes, groups), bias_of(c),
                            b.rank(c[0]));
}

// Along one axis, the two pixels beside each position, on a new first axis, and their shares in it.
// One outside the image has no share.
struct Neighbours {
  Neighbours(Call& c, Value position, int64_t size) {
    Builder& b = c.b;
    position = compose::insert_axis(b, position, 0);
    Shape pair(b.rank(position), 1);
    pair[0] = 2;
    const Value steps = b.constant(Constant::of(pair, std::vector<float>{0, 1}));
    const Value pixel = c.apply(Fn::kAdd, c.apply(Fn::kFloor, position), steps);
    const Value nearest = compose::clip(b, pixel, 0, static_cast<double>(size - 1));
    const Value distance = c.apply(Fn::kAbs, c.apply(Fn::kSub, position, pixel));
    index = b.cast(nearest, DType::kI32);
    share = c.select(c.apply(Fn::kEqual, nearest, pixel),
                     c.apply(Fn::kSub, b.scalar(1.0F), distance), b.scalar(0.0F));
  }

  Value index;
  Value share;
};

// Where the taps lie along one axis before they are moved, as [outputs, taps].
Value tap_positions(Builder& b, const op::Slide& slide, int64_t outputs) {
  const View places{{outputs, slide.size}, {slide.stride, slide.dilation}, -slide.pad_before};
  host_elements(element_count(places.shape));
  return b.constant(Constant::of(places.shape, places.offsets(), DType::kF32));
}

void check_deformable(const Node& node) {
  const std::optional<Shape>& image = node.input(0)->shape;
  require(image && image->size() == 4, "only 2-D deformable convolutions are implemented");
}

// Each output pixel's taps are sampled into an image of their own, which the filter then covers.
Value deformable_conv(Call& c) {
  Builder& b = c.b;
  const Shape in = b.shape(c[0]);
  const Shape taps = spatial_sizes(b, c[1]);
  const Shape out = spatial_sizes(b, c[2]);
  const Slides slides = explicit_slides(c.node, taps, 2);
  const int64_t groups = c.node.integer("offset_group", 1);
  require(in.size() == 4 && out.size() == 2 && groups > 0, "its operands do not fit each other");
  for (size_t i = 0; i < 2; ++i) {
    require(out[i] == -overhang(slides[i], in[2 + i]) / slides[i].stride + 1, "the offsets ",
            b.shape(c[2]), " do not fit the output");
  }
  // To [images, output pixels, taps, groups].
  const auto by_pixel = [&](Value x) {
    const Shape sizes = {in[0], groups, element_count(taps), element_count(out)};
    return b.transpose(b.reshape(x, sizes), {0, 3, 2, 1});
  };
  const Value offsets = b.reshape(c[2], {in[0], groups, taps[0], taps[1], 2, out[0], out[1]});
  const auto neighbours = [&](int axis) {
    Shape own = {1, 1, 1, 1, 1};
    own[axis] = taps[axis];
    own[3 + axis] = out[axis];
    const Value places = b.transpose(tap_positions(b, slides[axis], out[axis]), {1, 0});
    const Value moves = compose::slice_axis(b, offsets, 4, axis, 1);
    return Neighbours(c, by_pixel(c.apply(Fn::kAdd, moves, b.reshape(places, own))), in[2 + axis]);
  };
  const Neighbours down = neighbours(0);
  const Neighbours across = neighbours(1);

  const auto then = [&](Value major, int64_t size, Value minor) {
    return c.apply(Fn::kAdd, c.with(Fn::kMul, major, static_cast<double>(size)), minor);
  };
  const Value image = compose::positions_along(b, down.index, 1, DType::kI32);
  const Value line = compose::insert_axis(b, then(image, in[2], down.index), 1);
  const Value rows = then(then(line, in[3], across.index), groups,
                          compose::positions_along(b, down.index, -1, DType::kI32));
  Value shares = c.apply(Fn::kMul, compose::insert_axis(b, down.share, 1), across.share);
  if (c.has(4)) shares = c.apply(Fn::kMul, shares, by_pixel(c[4]));

  const Value data = b.reshape(channels_last(b, c[0]), {-1, in[1] / groups});
  const std::vector<Value> corner_rows = compose::unstack(b, b.reshape(rows, {4, -1}), 0, 4);
  const std::vector<Value> corner_shares = compose::unstack(b, b.reshape(shares, {4, -1, 1}), 0, 4);
  const auto corner = [&](size_t i) {
    return c.apply(Fn::kMul, b.gather(data, corner_rows[i], 0), corner_shares[i]);
  };
  Value samples = corner(0);
  for (size_t i = 1; i < 4; ++i) samples = c.apply(Fn::kAdd, samples, corner(i));

  const Value windows = b.reshape(samples, {-1, taps[0], taps[1], in[1]});
  const Value sums = compose::convolve(b, windows, b.transpose(c[1], taps_first(4, 2)), Slides(2),
                                       c.node.integer("group", 1));
  const Shape result = {in[0], out[0], out[1], b.shape(c[1])[0]};
  return channels_first(b, b.reshape(c.with_optional(Fn::kAdd, sums, 3), result));
}

// For each position on an axis, the elements that land on it, numbered as [tap, block]. Short lists
// are filled with the element after the last, which must be zero.
Builder::Taps landings(const op::Slide& slide, int64_t size, int64_t blocks) {
  host_elements(element_count({slide.size, blocks}));
  std::vector<Shape> sources(host_elements(size));
  for (int64_t i = 0; i < slide.size * blocks; ++i) {
    const int64_t at = i % blocks * slide.stride + i / blocks * slide.dilation - slide.pad_before;
    if (at >= 0 && at < size) sources[at].push_back(i);
  }
  Builder::Taps taps;
  for (const Shape& some : sources) taps.count = std::max<int64_t>(taps.count, some.size());
  taps.weights.assign(host_elements(size * taps.count), 1);
  for (Shape& some : sources) {
    some.resize(taps.count, slide.size * blocks);
    taps.positions.insert(taps.positions.end(), some.begin(), some.end());
  }
  return taps;
}

void check_col2im(const Node& node) {
  const std::optional<Shape>& sizes = node.input(1) ? node.input(1)->shape : std::nullopt;
  require(sizes && sizes->size() == 1 && sizes->front() >= 1 && sizes->front() <= 3,
          "only 1-D, 2-D and 3-D images are implemented");
}

// Adds up overlapping blocks, which can be done one axis at a time.
Value col2im(Call& c) {
  Builder& b = c.b;
  const Shape sizes = c.integers(1);
  const Shape taps = c.integers(2);
  const Slides slides = explicit_slides(c.node, taps, sizes.size());
  const Shape in = b.shape(c[0]);
  require(in.size() == 3 && element_count(taps) > 0 && element_count(sizes) > 0, "it cannot make ",
          sizes, " from ", in, " in blocks of ", taps);
  const int spatial = static_cast<int>(sizes.size());
  Shape apart = {in[0], in[1] / element_count(taps)};
  apart.insert(apart.end(), taps.begin(), taps.end());
  Shape paired = {in[0]};
  Axes order = {0};
  for (int i = 0; i < spatial; ++i) {
    const int64_t room = -overhang(slides[i], sizes[i]);
    require(room >= 0, "a block is larger than the padded image");
    apart.push_back(room / slides[i].stride + 1);
    paired.push_back(taps[i] * apart.back());
    order.insert(order.end(), {2 + i, 2 + spatial + i});
  }
  order.push_back(1);
  paired.push_back(apart[1]);
  Value x = b.reshape(b.transpose(b.reshape(c[0], apart), order), paired);
  for (int i = 0; i < spatial; ++i) {
    const Builder::Taps sums = landings(slides[i], sizes[i], apart[2 + spatial + i]);
    x = compose::as_height(b, x, i + 1, [&](Value image) {
      return b.resample(b.pad(image, Shape(4, 0), {0, 1, 0, 0}), sums, {1, {0}, {1}});
    });
  }
  return channels_first(b, x);
}

}  // namespace

Shape spatial_sizes(const Builder& b, Value x) {
  const Shape shape = b.shape(x);
  require(shape.size() >= 3, "the shape ", shape, " has no spatial axis");
  return {shape.begin() + 2, shape.end()};
}

bool pads_to_same(const Node& node) { return contains(auto_pad(node), "SAME"); }

Slides slides_over(const Node& node, const Shape& taps, const Shape& sizes) {
  Slides slides = explicit_slides(node, taps, sizes.size());
  for (size_t i = 0; i < slides.size() && pads_to_same(node); ++i) {
    slides[i] = compose::same_padding(slides[i], sizes[i], auto_pad(node) == "SAME_LOWER");
  }
  return slides;
}

void check_convolution(const Node& node, size_t filter_index) {
  size_t spatial_rank = node.integers("kernel_shape").size();
  for (const Tensor* tensor : {node.input(0), node.input(filter_index)}) {
    if (tensor && tensor->shape) spatial_rank = tensor->shape->size() - 2;
  }
  require(spatial_rank >= 1 && spatial_rank <= 3,
          "only 1-D, 2-D and 3-D convolutions are implemented");
}

Value convolve(Call& c, Value x, Value filter, std::optional<Value> bias) {
  Builder& b = c.b;
  const Slides slides =
      with_height(slides_over(c.node, spatial_sizes(b, filter), spatial_sizes(b, x)));
  const Value image = channels_last(b, with_height(b, x));
  filter = with_height(b, filter);
  filter = b.transpose(filter, taps_first(b.rank(filter), 2));
  const Value result = compose::convolve(b, image, filter, slides, c.node.integer("group", 1));
  return finish_convolution(b, result, bias, b.rank(x));
}

Operators convolution_operators() {
  constexpr Operator::Check kCheckConv = [](const Node& node) { check_convolution(node, 1); };
  constexpr std::string_view kRanks = "1-D to 3-D";
  return {
      Operator{"Col2Im", 18, 18, kFloat, col2im}.planning({1, 2}).limited(check_col2im, kRanks),
      Operator{"Conv", 1, 22, kFloat, conv}.limited(kCheckConv, kRanks),
      Operator{"ConvTranspose", 1, 22, kFloat, conv_transpose}.limited(kCheckConv, kRanks),
      Operator{"DeformConv", 19, 22, kFloat, deformable_conv}.limited(check_deformable, "2-D"),
  };
}

}  // namespace clpace::ort
