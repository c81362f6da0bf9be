// Reductions, arg max and running sums.
#include <algorithm>

#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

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

template <Kind kind>
Results reduce(Call& call) {
  Builder& b = call.b;
  const bool picks = kind == Kind::kMax || kind == Kind::kMin;
  const bool in_steps = !picks && kind != Kind::kProduct && call.is_quantized({0});
  Value x = picks ? call.carried_input(0) : in_steps ? call.computed_input(0) : call.input(0);
  const Axes axes = reduced_axes(call, x);
  const bool keep = call.params<params::Reducer>().keep_dims;
  const DType type = b.type(x);
  if (in_steps) {
    const float ratio = call.input_scale(0) / call.output_scale();
    return call.rescale(b.reduce(x, kind, axes, keep), {ratio}, params::Activation::kNone);
  }
  if (type == DType::kF32) return b.reduce(x, kind, axes, keep);
  if (picks && size_of(type) <= 2) {
    return b.cast(b.reduce(b.cast(x, DType::kF32), kind, axes, keep), type);
  }

  require(size_of(type) > 2, "its ", name_of(type), " input is not quantized");
  if (kind == Kind::kMean) x = b.cast(x, DType::kI64);
  int64_t count = 1;
  for (const int axis : axes) {
    count *= b.shape(x)[axis];
    require(count > 0, "it reduces an empty axis of integers");
    x = compose::reduce_exactly(b, x, kind, axis);
  }
  if (kind == Kind::kMean) x = b.cast(b.apply(Fn::kDiv, {x, b.scalar(count, DType::kI64)}), type);
  return keep ? x : compose::remove_axes(b, x, axes);
}

template <bool smallest>
Results arg_extremum(Call& call) {
  Builder& b = call.b;
  Value x = call.computed_input(0);
  if (size_of(b.type(x)) <= 2) x = b.cast(x, DType::kF32);
  if (smallest) x = b.apply(Fn::kNeg, {x});
  const Axes axis = {b.axis_of(x, call.integer(1, "axis"))};
  return b.cast(b.reduce(x, Kind::kFirstArgMax, axis, false), stored_type(call.output_tensor()));
}

Results cumsum(Call& call) {
  const auto& params = call.params<params::Cumsum>();
  const Value x = call.input(0);
  const int axis = call.b.axis_of(x, call.integer(1, "axis"));
  return compose::cumulative_sum(call.b, x, axis, params.exclusive, params.reverse);
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ARG_MAX", 3, arg_extremum<false>, "no int32 input"},
      {"ARG_MIN", 3, arg_extremum<true>, "no int32 input"},
      {"CUMSUM", 1, cumsum},
      {"MEAN", 3, reduce<Kind::kMean>},
      {"REDUCE_ALL", 1, reduce<Kind::kMin>},
      {"REDUCE_ANY", 1, reduce<Kind::kMax>},
      {"REDUCE_MAX", 3, reduce<Kind::kMax>},
      {"REDUCE_MIN", 3, reduce<Kind::kMin>},
      {"REDUCE_PROD", 2, reduce<Kind::kProduct>},
      {"SUM", 2, reduce<Kind::kSum>},
  };
}

}  // namespace clpace::tflite
