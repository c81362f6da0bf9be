// Pools.
#include "tflite/flatbuffers.h"
#include "tflite/operators/layers.h"

namespace clpace::tflite {
namespace {

Value pool(Call& call, Value image, op::Pool::Kind kind) {
  const auto& params = call.params<params::Pool>();
  const Shape shape = call.b.shape(rank4(call, image, "input"));
  return call.b.pool(image, {kind, window(params.strides, shape, params.height, params.width)});
}

Value finish(Call& call, Value result, op::Pool::Kind kind, params::Activation activation) {
  call.require_same_levels(0);
  if (!call.is_quantized({0})) return call.activate(result, activation);
  if (kind == op::Pool::Kind::kMax) return call.saturate(result, activation);
  const auto quantization = quantization_of(call.b, call.output_tensor(), result);
  return call.saturate(compose::round_as_stored(call.b, result, quantization), activation);
}

template <op::Pool::Kind kind>
Results pool_2d(Call& call) {
  const params::Activation activation = call.params<params::Pool>().activation;
  return finish(call, pool(call, call.computed_input(0), kind), kind, activation);
}

// The converter writes TensorFlow's 3-D pools as custom operators, with TensorFlow's attributes.
std::vector<op::Slide> slides_3d(std::string_view attributes, const Shape& volume) {
  const std::string padding = text_in_map(attributes, "padding");
  require(padding == "SAME" || padding == "VALID", "its padding is neither SAME nor VALID");
  require(text_in_map(attributes, "data_format") == "NDHWC" && volume.size() == 5,
          "its input is not a volume with the channels last");
  const auto list = [&](const std::string& name) {
    Shape values = integers_in_map(attributes, name);
    require(values.size() == 5 && values[0] == 1 && values[4] == 1 && element_count(values) > 0,
            "its ", name, ' ', values, " is not for depth, height and width alone");
    return values;
  };
  const Shape sizes = list("ksize");
  const Shape strides = list("strides");
  std::vector<op::Slide> slides;
  for (size_t axis = 1; axis <= 3; ++axis) {
    const op::Slide slide{sizes[axis], strides[axis]};
    slides.push_back(padding == "SAME" ? compose::same_padding(slide, volume[axis]) : slide);
  }
  return slides;
}

// A box is separable: each slice is pooled, and then the depth.
template <op::Pool::Kind kind>
Results pool_3d(Call& call) {
  Builder& b = call.b;
  Value x = call.computed_input(0);
  const std::vector<op::Slide> slides = slides_3d(call.custom_params(), b.shape(x));
  const auto pooled = [&](op::Window window) {
    return [&b, window](Value image) { return b.pool(image, {kind, window}); };
  };
  x = compose::by_slices(b, x, pooled({slides[1], slides[2]}));
  if (slides[0].size > 1 || slides[0].stride > 1) {
    x = compose::as_height(b, x, 1, pooled({slides[0], op::Slide()}));
  }
  return finish(call, x, kind, params::Activation::kNone);
}

Results l2_pool_2d(Call& call) {
  const Value squares = call.b.apply(Fn::kMul, {call.input(0), call.input(0)});
  const Value root = call.b.apply(Fn::kSqrt, {pool(call, squares, op::Pool::Kind::kAverage)});
  return call.activate(root, call.params<params::Pool>().activation);
}

}  // namespace

Operators pooling_operators() {
  return {
      {"AVERAGE_POOL_2D", 3, pool_2d<op::Pool::Kind::kAverage>},
      {"AvgPool3D", 1, pool_3d<op::Pool::Kind::kAverage>},
      {"L2_POOL_2D", 1, l2_pool_2d},
      {"MAX_POOL_2D", 3, pool_2d<op::Pool::Kind::kMax>},
      {"MaxPool3D", 1, pool_3d<op::Pool::Kind::kMax>},
  };
}

}  // namespace clpace::tflite
