// Convolutions, plain and transposed.
#include <cstring>

#include "tflite/operators/layers.h"

namespace clpace::tflite {
namespace {

op::Slide slide(params::Padding padding, Size input_size, op::Slide unpadded) {
  require(unpadded.size > 0 && unpadded.stride > 0 && unpadded.dilation > 0,
          "sizes, strides and dilations must be positive");
  if (padding == params::Padding::kSame) return compose::same_padding(unpadded, input_size);
  require(padding == params::Padding::kValid, "its padding is neither SAME nor VALID");
  return unpadded;
}

// `order` brings the filter to [height, width, input channels per group, output channels].
template <typename Params>
Value convolve(Call& call, const Axes& order) {
  Builder& b = call.b;
  const auto& params = call.params<Params>();
  const WeightedSum sum(call, 0, 2);
  const Value image = rank4(call, sum.data(), "input");
  const Value filter = b.transpose(rank4(call, sum.weights(order[3]), "filter"), order);
  const Shape taps = b.shape(filter);
  require(taps[2] > 0, "its filter is empty");

  op::Conv conv;
  conv.window = window(params.strides, b.shape(image), taps[0], taps[1], params.dilation_height,
                       params.dilation_width);
  conv.groups = b.shape(image)[3] / taps[2];
  return sum.finish(b.conv(image, filter, conv), params.activation);
}

Results conv_2d(Call& call) { return convolve<params::Conv>(call, {1, 2, 3, 0}); }

Results depthwise_conv_2d(Call& call) {
  return convolve<params::DepthwiseConv>(call, {1, 2, 0, 3});
}

Value scatter_filter(Call& call, const WeightedSum& sum) {
  return call.b.transpose(rank4(call, sum.weights(0), "filter"), {1, 2, 3, 0});
}

Results transpose_conv(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::TransposeConv>();
  const Shape target = call.sizes(0, "output shape");
  require(target.size() == 4, "its output shape is ", target);
  const WeightedSum sum(call, 2, 3);
  const Value filter = scatter_filter(call, sum);
  // It crops what the convolution that it reverses would have padded.
  const op::Window forward = window(params.strides, target, b.shape(filter)[0], b.shape(filter)[1]);
  const auto axis = [&](int i) {
    return compose::Scatter{target[i + 1], forward[i].stride, 1, forward[i].pad_before};
  };
  const Value result = compose::transposed_conv(b, sum.data(), filter, {axis(0), axis(1)});
  require(b.shape(result) == target, "its output shape ", target, " does not fit its operands");
  return sum.finish(result, params.activation);
}

// MediaPipe's operator. It crops what a convolution of its input would have padded.
Results transpose_conv_with_bias(Call& call) {
  Builder& b = call.b;
  params::Strides strides{};
  require(call.custom_params().size() >= sizeof(strides), "its attributes are missing");
  std::memcpy(&strides, call.custom_params().data(), sizeof(strides));

  const WeightedSum sum(call, 0, 2);
  const Value image = rank4(call, sum.data(), "input");
  const Value filter = scatter_filter(call, sum);
  const Shape input = b.shape(image);
  const op::Window slides = window(strides, input, b.shape(filter)[0], b.shape(filter)[1]);
  const auto axis = [&](int i) {
    const op::Slide& s = slides[i];
    const Size size = (input[i + 1] - 1) * s.stride + s.size - s.pad_before - s.pad_after;
    return compose::Scatter{size, s.stride, 1, s.pad_before};
  };
  return sum.finish(compose::transposed_conv(b, image, filter, {axis(0), axis(1)}),
                    params::Activation::kNone);
}

// The window of a 3-D convolution over a tensor of this shape.
std::vector<op::Slide> slides_3d(Call& call, const Shape& volume, const Shape& taps) {
  const auto& params = call.params<params::Conv3d>();
  require(volume.size() == 5 && taps.size() == 5, "its operands do not have rank 5");
  std::vector<op::Slide> slides(3);
  for (size_t i = 0; i < slides.size(); ++i) {
    slides[i] = slide(params.padding, volume[i + 1],
                      {taps[i], params.strides[2 - i], params.dilations[2 - i]});
  }
  return slides;
}

Value finish_3d(Call& call, const WeightedSum& sum, Value volume) {
  const params::Activation activation = call.params<params::Conv3d>().activation;
  return compose::by_slices(call.b, volume, [&](Value x) { return sum.finish(x, activation); });
}

Results conv_3d(Call& call) {
  Builder& b = call.b;
  const WeightedSum sum(call, 0, 2);
  const Value filter = sum.weights(4);
  const std::vector<op::Slide> slides = slides_3d(call, b.shape(sum.data()), b.shape(filter));
  return finish_3d(call, sum, compose::convolve(b, sum.data(), filter, slides));
}

Results conv_3d_transpose(Call& call) {
  Builder& b = call.b;
  const Shape target = call.sizes(0, "output shape");
  const WeightedSum sum(call, 2, 3);
  const Value weights = sum.weights(3);
  std::vector<compose::Scatter> axes;
  for (const op::Slide& forward : slides_3d(call, target, b.shape(weights))) {
    axes.push_back({target[axes.size() + 1], forward.stride, forward.dilation, forward.pad_before});
  }
  const Value filter = compose::transpose_matrices(b, weights);
  const Value result = compose::transposed_conv(b, sum.data(), filter, axes);
  require(b.shape(result) == target, "its output shape ", target, " does not fit its operands");
  return finish_3d(call, sum, result);
}

}  // namespace

Value rank4(Call& call, Value x, const char* role) {
  require(call.b.rank(x) == 4, "its ", role, " has rank ", call.b.rank(x), ", not 4");
  return x;
}

op::Window window(const params::Strides& strides, const Shape& image, int64_t height, int64_t width,
                  int dilation_height, int dilation_width) {
  return {slide(strides.padding, image[1], {height, strides.height, dilation_height}),
          slide(strides.padding, image[2], {width, strides.width, dilation_width})};
}

Operators convolution_operators() {
  return {
      {"CONV_2D", 8, conv_2d},
      {"CONV_3D", 1, conv_3d},
      {"CONV_3D_TRANSPOSE", 1, conv_3d_transpose},
      {"Convolution2DTransposeBias", 1, transpose_conv_with_bias},
      {"DEPTHWISE_CONV_2D", 7, depthwise_conv_2d},
      {"TRANSPOSE_CONV", 5, transpose_conv},
  };
}

}  // namespace clpace::tflite
