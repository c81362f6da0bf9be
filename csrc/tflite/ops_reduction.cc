#include <algorithm>
#include <cmath>

#include "compose/arithmetic.h"
#include "compose/movement.h"
#include "tflite/operators.h"

// Reductions, running sums and normalisations.
namespace clpace::tflite {
namespace {

using compose::with_scalar;
using Kind = op::Reduce::Kind;

// An axis may be listed twice.
Axes reduced_axes(Call& call, Value x) {
  const std::vector<int64_t> listed = call.integers(1, "list of axes");
  Axes axes;
  if (call.b.rank(x) == 0) return axes;
  for (const int64_t axis : listed) axes.push_back(call.b.axis_of(x, axis));
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

// Combines the axis's halves until one element is left. Exact for integers, which the Reduce
// primitive lacks, and free for the constants of shape arithmetic.
Value fold_axis(Builder& b, Value x, Fn fn, int axis) {
  require(b.shape(x)[axis] > 0, "it reduces an empty axis of integers");
  while (b.shape(x)[axis] > 1) {
    const int64_t size = b.shape(x)[axis];
    const std::vector<Value> parts = compose::split(b, x, axis, {size / 2, size / 2, size % 2});
    x = b.apply(fn, {parts[0], parts[1]});
    if (size % 2 == 1) x = b.concat({x, parts[2]}, axis);
  }
  return x;
}

// From the steps of a quantized input to those of the output.
Value rescale(Call& call, Value steps) {
  const float ratio = required_levels(call.input_tensor(0)).scales[0] /
                      required_levels(call.output_tensor()).scales[0];
  return call.saturate(
      call.b.apply(Fn::kRoundHalfEven, {with_scalar(call.b, Fn::kMul, steps, ratio)}));
}

template <Kind kind, Fn fn>
Results reduce(Call& call) {
  Builder& b = call.b;
  const bool picks = kind == Kind::kMax || kind == Kind::kMin;
  const bool in_steps = !picks && kind != Kind::kProduct && call.is_quantized({0});
  Value x = picks ? call.carried_input(0) : in_steps ? call.computed_input(0) : call.input(0);
  const Axes axes = reduced_axes(call, x);
  const bool keep = call.params<params::Reducer>().keep_dims;
  const DType type = b.type(x);
  if (in_steps) return rescale(call, b.reduce(x, kind, axes, keep));
  if (type == DType::kF32) return b.reduce(x, kind, axes, keep);
  if (picks && size_of(type) == 1) {
    return b.cast(b.reduce(b.cast(x, DType::kF32), kind, axes, keep), type);
  }

  require(size_of(type) > 1, "its ", name_of(type), " input is not quantized");
  if (kind == Kind::kMean) x = b.cast(x, DType::kI64);
  int64_t count = 1;
  for (const int axis : axes) {
    count *= b.shape(x)[axis];
    x = fold_axis(b, x, fn, axis);
  }
  if (kind == Kind::kMean) x = b.cast(b.apply(Fn::kDiv, {x, b.scalar(count, DType::kI64)}), type);
  return keep ? x : compose::remove_axes(b, x, axes);
}

template <bool smallest>
Results arg_extremum(Call& call) {
  Builder& b = call.b;
  Value x = call.computed_input(0);
  if (size_of(b.type(x)) == 1) x = b.cast(x, DType::kF32);
  if (smallest) x = b.apply(Fn::kNeg, {x});
  const Axes axis = {b.axis_of(x, call.integer(1, "axis"))};
  return b.cast(b.reduce(x, Kind::kFirstArgMax, axis, false), stored_type(call.output_tensor()));
}

// Each round adds the sums so far, moved along by twice as much as in the round before.
Results cumsum(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::Cumsum>();
  Value x = call.input(0);
  const int axis = b.axis_of(x, call.integer(1, "axis"));
  const auto shifted = [&](Value sums, int64_t distance) {
    Shape before(b.rank(sums), 0);
    Shape after = before;
    before[axis] = params.reverse ? -distance : distance;
    after[axis] = -before[axis];
    return compose::pad_with(b, sums, before, after, compose::scalar_like(b, sums, 0));
  };
  const int64_t size = b.shape(x)[axis];
  if (params.exclusive && size > 0) x = shifted(x, 1);
  for (int64_t distance = 1; distance < size; distance *= 2) {
    x = b.apply(Fn::kAdd, {x, shifted(x, distance)});
  }
  return x;
}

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

// The sum over neighbouring channels is a pool, with the channels laid along the width.
Results local_response_normalization(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::LocalResponseNorm>();
  const Value x = call.input(0);
  const int64_t channels = b.shape(x)[b.axis_of(x, -1)];
  const int64_t radius = std::min<int64_t>(params.radius, channels - 1);
  const op::Slide across{2 * radius + 1, 1, 1, radius, radius};

  const Value squares = b.reshape(b.apply(Fn::kMul, {x, x}), {1, -1, channels, 1});
  const Value means = b.pool(squares, {op::Pool::Kind::kAverageWithPadding, {op::Slide(), across}});
  const Value sums = with_scalar(b, Fn::kMul, b.reshape(means, b.shape(x)),
                                 params.alpha * static_cast<double>(across.size));
  const Value base = with_scalar(b, Fn::kAdd, sums, params.bias);
  return b.apply(Fn::kMul, {x, with_scalar(b, Fn::kPow, base, -params.beta)});
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ARG_MAX", 3, arg_extremum<false>, "no int32 input"},
      {"ARG_MIN", 3, arg_extremum<true>, "no int32 input"},
      {"CUMSUM", 1, cumsum},
      {"L2_NORMALIZATION", 2, l2_normalization},
      {"LOCAL_RESPONSE_NORMALIZATION", 1, local_response_normalization},
      {"LOG_SOFTMAX", 2, log_softmax},
      {"MEAN", 3, reduce<Kind::kMean, Fn::kAdd>},
      {"REDUCE_ALL", 1, reduce<Kind::kMin, Fn::kAnd>},
      {"REDUCE_ANY", 1, reduce<Kind::kMax, Fn::kOr>},
      {"REDUCE_MAX", 3, reduce<Kind::kMax, Fn::kMax>},
      {"REDUCE_MIN", 3, reduce<Kind::kMin, Fn::kMin>},
      {"REDUCE_PROD", 2, reduce<Kind::kProduct, Fn::kMul>},
      {"SOFTMAX", 3, softmax},
      {"SUM", 2, reduce<Kind::kSum, Fn::kAdd>},
  };
}

}  // namespace clpace::tflite
