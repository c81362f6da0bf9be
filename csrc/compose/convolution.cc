#include "compose/convolution.h"

#include <algorithm>

#include "base/error.h"
#include "compose/movement.h"

namespace clpace::compose {
namespace {

// Whether every output pixel along the axis gets exactly one input pixel and one tap.
bool tiles_output(const Scatter& axis, Size input_size, int64_t taps) {
  return axis.stride == taps && axis.dilation == 1 && axis.crop_before == 0 &&
         axis.output_size == input_size * taps;
}

// A transposed convolution whose windows tile the output: a pointwise one makes all their taps.
Value pixels_to_blocks(Builder& b, Value x, Value filter) {
  const Shape in = b.shape(x);
  const Shape taps = b.shape(filter);
  const int spatial = b.rank(x) - 2;
  Axes channels_first = identity_order(taps.size());
  std::rotate(channels_first.begin(), channels_first.end() - 2, channels_first.end() - 1);
  const Value pointwise = b.reshape(b.transpose(filter, channels_first), {1, 1, taps[spatial], -1});
  const Value products =
      by_slices(b, x, [&](Value images) { return b.conv(images, pointwise, {}); });

  Shape blocks(in.begin(), in.end() - 1);
  Shape result = {in[0]};
  Axes interleaved = {0};
  for (int i = 0; i < spatial; ++i) {
    blocks.push_back(taps[i]);
    result.push_back(in[i + 1] * taps[i]);
    interleaved.insert(interleaved.end(), {1 + i, 1 + spatial + i});
  }
  blocks.push_back(taps.back());
  result.push_back(taps.back());
  interleaved.push_back(1 + 2 * spatial);
  return b.reshape(b.transpose(b.reshape(products, blocks), interleaved), result);
}

op::Conv conv_over(const std::vector<op::Slide>& slides, const Shape& spreads, int64_t groups) {
  require(slides.size() == 2 || slides.size() == 3,
          "only 1-D, 2-D and 3-D convolutions are implemented");
  const size_t height = slides.size() - 2;
  op::Conv conv{{slides[height], slides.back()}, groups};
  conv.spread = {spreads[height], spreads.back()};
  if (height > 0) conv.depth = op::Depth{slides[0], spreads[0]};
  return conv;
}

}  // namespace

op::Slide same_padding(op::Slide slide, Size input_size, bool extra_before) {
  require(slide.stride > 0, "the stride is ", slide.stride);
  const Size reach = (ceil_div(input_size, slide.stride) - 1) * slide.stride + slide.span();
  const int64_t total = std::max<Size>(reach - input_size, 0);
  slide.pad_before = extra_before ? total - total / 2 : total / 2;
  slide.pad_after = total - slide.pad_before;
  return slide;
}

Value convolve(Builder& b, Value x, Value filter, const std::vector<op::Slide>& slides,
               int64_t groups) {
  return b.conv(x, filter, conv_over(slides, Shape(slides.size(), 1), groups));
}

Value transposed_conv(Builder& b, Value x, Value filter, const std::vector<Scatter>& axes,
                      int64_t groups) {
  const int rank = static_cast<int>(axes.size()) + 2;
  require(b.rank(x) == rank && b.rank(filter) == rank, "the input and the filter must have rank ",
          rank);
  const Shape input = b.shape(x);
  const Shape taps = b.shape(filter);

  bool tiles = groups == 1;
  std::vector<op::Slide> slides;
  Shape spreads;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Scatter& axis = axes[i];
    tiles &= tiles_output(axis, input[i + 1], taps[i]);
    const int64_t before = (taps[i] - 1) * axis.dilation - axis.crop_before;
    const Size spread_size = (input[i + 1] - 1) * axis.stride + 1;
    slides.push_back(
        {taps[i], 1, axis.dilation, before, axis.output_size + axis.crop_before - spread_size});
    spreads.push_back(axis.stride);
  }
  const op::Conv conv = conv_over(slides, spreads, groups);
  if (tiles) return pixels_to_blocks(b, x, filter);
  for (int axis = 0; axis < rank - 2; ++axis) filter = reverse(b, filter, axis);
  return b.conv(x, filter, conv);
}

Value by_slices(Builder& b, Value x, const std::function<Value(Value)>& on_images) {
  if (b.rank(x) != 5) return on_images(x);
  const Shape in = b.shape(x);
  const Value images = on_images(b.reshape(x, {in[0] * in[1], in[2], in[3], in[4]}));
  const Shape out = b.shape(images);
  return b.reshape(images, {in[0], in[1], out[1], out[2], out[3]});
}

}  // namespace clpace::compose
