#include <cstring>

#include "compose/arithmetic.h"
#include "compose/convolution.h"
#include "tflite/operators.h"
#include "tflite/quantized.h"

// Convolutions, matrix products and pools.
namespace clpace::tflite {
namespace {

using compose::with_scalar;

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

// A node that sums products of its data and its weights, and then adds a bias.
class WeightedSum {
 public:
  WeightedSum(Call& call, int data, int bias)
      : call_(call), data_(data), bias_(bias), in_steps_(call.is_quantized({data})) {}

  Value data() const { return in_steps_ ? call_.computed_input(data_) : call_.input(data_); }

  // The CPU kernels read a zero point only from uint8 weights that meet uint8 data.
  Value weights(int output_axis) const {
    const abi::Tensor& tensor = call_.input_tensor(kWeights);
    const auto levels = levels_of(tensor);
    if (tensor.type == abi::Type::kUInt8) {
      require(call_.input_tensor(data_).type == tensor.type, "uint8 weights need uint8 inputs");
    } else {
      require(!levels || levels->is_symmetric(), "its int8 weights have a zero point");
    }
    if (!in_steps_) return call_.input(kWeights);
    require(!levels || levels->scales.size() == 1 || levels->axis == output_axis,
            "its weights are not quantized along the output channels");
    return with_scalar(call_.b, Fn::kMul, call_.computed_input(kWeights), kWeightStep);
  }

  Value finish(Value sum, params::Activation activation) const {
    Builder& b = call_.b;
    if (call_.has_input(bias_)) {
      Value bias = b.reshape(call_.input(bias_), {b.shape(sum).back()});
      require(is_float(b.type(bias)) != in_steps_, "its bias has the wrong type");
      if (in_steps_) bias = with_scalar(b, Fn::kMul, b.cast(bias, DType::kF32), kWeightStep);
      sum = b.apply(Fn::kAdd, {sum, bias});
    }
    if (!in_steps_) return call_.activate(sum, activation);

    const float from = required_levels(call_.input_tensor(data_)).scales[0];
    const float to = required_levels(call_.output_tensor()).scales[0];
    std::vector<float> ratios = required_levels(call_.input_tensor(kWeights)).scales;
    for (float& ratio : ratios) ratio = from * ratio / to / kWeightStep;
    const Value steps = per_level(b, Fn::kMul, sum, ratios, -1);
    return call_.saturate(b.apply(Fn::kRoundHalfEven, {steps}), activation);
  }

 private:
  static constexpr int kWeights = 1;
  // A power of two keeps the sums of steps exact, and this one keeps them in half precision's
  // range.
  static constexpr float kWeightStep = 0x1p-12F;

  Call& call_;
  int data_;
  int bias_;
  bool in_steps_;
};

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
  const Shape target = call.integers(0, "output shape");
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
    const int64_t size = (input[i + 1] - 1) * s.stride + s.size - s.pad_before - s.pad_after;
    return compose::Scatter{size, s.stride, 1, s.pad_before};
  };
  return sum.finish(compose::transposed_conv(b, image, filter, {axis(0), axis(1)}),
                    params::Activation::kNone);
}

Results fully_connected(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::FullyConnected>();
  require(params.weights_format == 0, "shuffled weights are not supported");
  const WeightedSum sum(call, 0, 2);
  const Value x = sum.data();
  const Value matrix = sum.weights(0);
  const Shape sizes = b.shape(matrix);
  require(sizes.size() == 2 && sizes[1] > 0, "its weights have shape ", sizes);

  const Value product = b.matmul(b.reshape(x, {-1, sizes[1]}), b.transpose(matrix, {1, 0}));
  const Value result = sum.finish(product, params.activation);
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
  const Value result = pool(call, call.computed_input(0), kind);
  if (!call.is_quantized({0})) return call.activate(result, activation);
  if (kind == op::Pool::Kind::kMax) return call.saturate(result, activation);
  return call.saturate(round_as_stored(call.b, result, call.output_tensor()), activation);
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
