// Pools.
#include "tflite/operators/layers.h"

namespace clpace::tflite {
namespace {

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
  const auto quantization = quantization_of(call.b, call.output_tensor(), result);
  return call.saturate(compose::round_as_stored(call.b, result, quantization), activation);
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
      {"L2_POOL_2D", 1, l2_pool_2d},
      {"MAX_POOL_2D", 3, pool_2d<op::Pool::Kind::kMax>},
  };
}

}  // namespace clpace::tflite
