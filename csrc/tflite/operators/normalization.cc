// Softmax and the normalizations.
#include <algorithm>
#include <cmath>

#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

using compose::with_scalar;

Results softmax(Call& call) {
  const float beta = call.params<params::Softmax>().beta;
  const Value x = beta == 1 ? call.input(0) : with_scalar(call.b, Fn::kMul, call.input(0), beta);
  return call.b.normalize(x, {op::Normalize::Kind::kSoftmax}, {-1});
}

Results log_softmax(Call& call) {
  return call.b.normalize(call.input(0), {op::Normalize::Kind::kLogSoftmax}, {-1});
}

// x / max(norm, 1e-6). The root mean square gives x / norm with its sum kept in fp32; the bound
// matters only where that is the larger of the two.
Results l2_normalization(Call& call) {
  constexpr double kLeastNorm = 1e-6;
  constexpr float kKeepsZeroFinite = 1e-30F;
  Builder& b = call.b;
  require(call.params<params::Fused>().activation == params::Activation::kNone,
          "a fused activation is not supported");
  const Value x = call.input(0);
  const auto count = static_cast<double>(b.shape(x)[b.axis_of(x, -1)]);
  const Value scaled =
      b.normalize(x, {op::Normalize::Kind::kRootMeanSquare, kKeepsZeroFinite}, {-1});
  const Value unit = with_scalar(b, Fn::kMul, scaled, 1 / std::sqrt(count));
  const Value bounded = with_scalar(b, Fn::kMul, x, 1 / kLeastNorm);
  const Value is_tiny =
      b.apply(Fn::kLess, {b.apply(Fn::kAbs, {bounded}), b.apply(Fn::kAbs, {unit})});
  return b.apply(Fn::kSelect, {is_tiny, bounded, unit});
}

Results local_response_normalization(Call& call) {
  const auto& params = call.params<params::LocalResponseNorm>();
  const Value x = call.input(0);
  const int axis = call.b.axis_of(x, -1);
  const int64_t radius = std::min<int64_t>(params.radius, call.b.shape(x)[axis] - 1);
  const op::Slide window{2 * radius + 1, 1, 1, radius, radius};
  const double alpha = params.alpha * static_cast<double>(window.size);
  return compose::local_response_norm(call.b, x, axis, window, alpha, params.bias, params.beta);
}

}  // namespace

Operators normalization_operators() {
  return {
      {"L2_NORMALIZATION", 2, l2_normalization},
      {"LOCAL_RESPONSE_NORMALIZATION", 1, local_response_normalization},
      {"LOG_SOFTMAX", 2, log_softmax},
      {"SOFTMAX", 4, softmax},
  };
}

}  // namespace clpace::tflite
