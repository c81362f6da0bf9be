#include <algorithm>
#include <cstring>

#include "compose/convolution.h"
#include "compose/movement.h"
#include "tflite/operators.h"

// Convolutions, matrix products and pools.
namespace clpace::tflite {
namespace {

Value rank4(Call& call, Value x, const char* role) {
  require(call.b.rank(x) == 4, "its ", role, " has rank ", call.b.rank(x), ", not 4");
  return x;
}

op::Slide slide(params::Padding padding, int64_t input_size, op::Slide unpadded) {
  require(unpadded.size > 0 && unpadded.stride > 0 && unpadded.dilation > 0,
          "sizes, strides and dilations must be positive");
  if (padding == params::Padding::kSame) return compose::same_padding(unpadded, input_size);
  require(padding == params::Padding::kValid, "its padding is neither SAME nor VALID");
  return unpadded;
}

op::Window window(const params::Strides& strides, const Shape& image, int64_t height, int64_t width,
                  int dilation_height = 1, int dilation_width = 1) {
  return {slide(strides.padding, image[1], {height, strides.height, dilation_height}),
          slide(strides.padding, image[2], {width, strides.width, dilation_width})};
}

// The CPU kernels read a zero point only from uint8 weights that meet uint8 data.
Value weights(Call& call, int i, int data) {
  const abi::Tensor& tensor = call.input_tensor(i);
  const auto levels = levels_of(tensor);
  if (tensor.type == abi::Type::kUInt8) {
    require(call.input_tensor(data).type == tensor.type, "uint8 weights need uint8 inputs");
  } else if (levels) {
    const std::vector<float>& points = levels->zero_points;
    require(std::all_of(points.begin(), points.end(), [](float point) { return point == 0; }),
            "its int8 weights have a zero point");
  }
  return call.input(i);
}

// Adds input `bias`, if present. An integer bias counts in units of the products of the other two.
Value add_bias(Call& call, Value sum, int data, int filter, int bias) {
  if (!call.has_input(bias)) return sum;
  Builder& b = call.b;
  Value offsets = b.reshape(call.input(bias), {b.shape(sum).back()});
  if (b.type(offsets) != DType::kF32) {
    const auto data_levels = levels_of(call.input_tensor(data));
    const auto filter_levels = levels_of(call.input_tensor(filter));
    if (!data_levels || !filter_levels) decline("an integer bias needs quantized operands");
    std::vector<float> units = filter_levels->scales;
    for (float& unit : units) unit *= data_levels->scales[0];
    const Value scales = b.constant(Constant::of({static_cast<int64_t>(units.size())}, units));
    offsets = b.apply(Fn::kMul, {b.cast(offsets, DType::kF32), scales});
  }
  return b.apply(Fn::kAdd, {sum, offsets});
}

// `order` brings the filter to [height, width, input channels per group, output channels].
template <typename Params>
Value convolve(Call& call, const Axes& order) {
  Builder& b = call.b;
  const auto& params = call.params<Params>();
  const Value image = rank4(call, call.input(0), "input");
  const Value filter = b.transpose(rank4(call, weights(call, 1, 0), "filter"), order);
  const Shape taps = b.shape(filter);
  require(taps[2] > 0, "its filter is empty");

  op::Conv conv;
  conv.window = window(params.strides, b.shape(image), taps[0], taps[1], params.dilation_height,
                       params.dilation_width);
  conv.groups = b.shape(image)[3] / taps[2];
  return call.activate(add_bias(call, b.conv(image, filter, conv), 0, 1, 2), params.activation);
}

Results conv_2d(Call& call) { return convolve<params::Conv>(call, {1, 2, 3, 0}); }

Results depthwise_conv_2d(Call& call) {
  return convolve<params::DepthwiseConv>(call, {1, 2, 0, 3});
}

Value scatter_filter(Call& call, int data) {
  return call.b.transpose(rank4(call, weights(call, 1, data), "filter"), {1, 2, 3, 0});
}

Results transpose_conv(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::TransposeConv>();
  const Shape target = call.integers(0, "output shape");
  require(target.size() == 4, "its output shape is ", target);
  const Value filter = scatter_filter(call, 2);
  // It crops what the convolution that it reverses would have padded.
  const op::Window forward = window(params.strides, target, b.shape(filter)[0], b.shape(filter)[1]);
  const auto axis = [&](int i) {
    return compose::Scatter{target[i + 1], forward[i].stride, 1, forward[i].pad_before};
  };
  const Value sum = compose::transposed_conv(b, call.input(2), filter, {axis(0), axis(1)});
  require(b.shape(sum) == target, "its output shape ", target, " does not fit its operands");
  return call.activate(add_bias(call, sum, 2, 1, 3), params.activation);
}

// MediaPipe's operator. It crops what a convolution of its input would have padded.
Results transpose_conv_with_bias(Call& call) {
  Builder& b = call.b;
  params::Strides strides{};
  require(call.custom_params().size() >= sizeof(strides), "its attributes are missing");
  std::memcpy(&strides, call.custom_params().data(), sizeof(strides));

  const Value image = rank4(call, call.input(0), "input");
  const Value filter = scatter_filter(call, 0);
  const Shape input = b.shape(image);
  const op::Window slides = window(strides, input, b.shape(filter)[0], b.shape(filter)[1]);
  const auto axis = [&](int i) {
    const op::Slide& s = slides[i];
    const int64_t size = (input[i + 1] - 1) * s.stride + s.size - s.pad_before - s.pad_after;
    return compose::Scatter{size, s.stride, 1, s.pad_before};
  };
  return add_bias(call, compose::transposed_conv(b, image, filter, {axis(0), axis(1)}), 0, 1, 2);
}

Results fully_connected(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::FullyConnected>();
  require(params.weights_format == 0, "shuffled weights are not supported");
  const Value x = call.input(0);
  const Value matrix = weights(call, 1, 0);
  const Shape sizes = b.shape(matrix);
  require(sizes.size() == 2 && sizes[1] > 0, "its weights have shape ", sizes);

  const Value product = b.matmul(b.reshape(x, {-1, sizes[1]}), b.transpose(matrix, {1, 0}));
  const Value result = call.activate(add_bias(call, product, 0, 1, 2), params.activation);
  if (!params.keep_num_dims) return result;
  Shape shape = b.shape(x);
  require(!shape.empty(), "its input is a scalar");
  shape.back() = sizes[0];
  return b.reshape(result, shape);
}

Results batch_matmul(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::BatchMatMul>();
  const auto operand = [&](int i, bool transposed) {
    const Value x = call.input(i);
    if (!transposed) return x;
    Axes order = identity_order(b.rank(x));
    std::swap(order[b.axis_of(x, -2)], order[b.axis_of(x, -1)]);
    return b.transpose(x, order);
  };
  const Value left = operand(0, params.transpose_left);
  return b.matmul(left, operand(1, params.transpose_right));
}

Value pool(Call& call, Value image, op::Pool::Kind kind) {
  const auto& params = call.params<params::Pool>();
  const Shape shape = call.b.shape(rank4(call, image, "input"));
  return call.b.pool(image, {kind, window(params.strides, shape, params.height, params.width)});
}

template <op::Pool::Kind kind>
Results pool_2d(Call& call) {
  const params::Activation activation = call.params<params::Pool>().activation;
  call.require_same_levels(0);
  if (kind == op::Pool::Kind::kMax && activation == params::Activation::kNone) call.skip_rounding();
  return call.activate(pool(call, call.input(0), kind), activation);
}

Results l2_pool_2d(Call& call) {
  const Value squares = call.b.apply(Fn::kMul, {call.input(0), call.input(0)});
  const Value root = call.b.apply(Fn::kSqrt, {pool(call, squares, op::Pool::Kind::kAverage)});
  return call.activate(root, call.params<params::Pool>().activation);
}

}  // namespace

Operators convolution_operators() {
  return {
      {"AVERAGE_POOL_2D", 3, pool_2d<op::Pool::Kind::kAverage>},
      {"BATCH_MATMUL", 4, batch_matmul},
      {"CONV_2D", 8, conv_2d},
      {"Convolution2DTransposeBias", 1, transpose_conv_with_bias},
      {"DEPTHWISE_CONV_2D", 7, depthwise_conv_2d},
      {"FULLY_CONNECTED", 14, fully_connected, "no shuffled weights"},
      {"L2_POOL_2D", 1, l2_pool_2d},
      {"MAX_POOL_2D", 3, pool_2d<op::Pool::Kind::kMax>},
      {"TRANSPOSE_CONV", 5, transpose_conv},
  };
}

}  // namespace clpace::tflite
