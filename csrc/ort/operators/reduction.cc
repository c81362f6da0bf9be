// Reductions, arg max and running sums.
#include <cmath>

#include "ort/operators.h"

namespace clpace::ort {
namespace {

using Kind = op::Reduce::Kind;

// The reduced axes stay. The core reduces floats, which would round large integers.
Value reduce(Call& c, Value x, Kind kind, const Axes& axes) {
  Builder& b = c.b;
  const DType type = b.type(x);
  if (is_float(type)) return b.reduce(x, kind, axes, true);
  for (const int axis : axes) {
    if (b.shape(x)[axis] == 0) {
      x = b.cast(b.cast(b.reduce(b.cast(x, DType::kF32), kind, {axis}, true), c.output_type()),
                 type);
    }
    x = compose::reduce_exactly(b, x, kind, axis);
  }
  return x;
}

using Reduction = std::function<Value(Call&, const Axes&)>;

Reduction plain(Kind kind) {
  return [kind](Call& c, const Axes& axes) { return reduce(c, c[0], kind, axes); };
}

Value mean(Call& c, const Axes& axes) {
  // ONNX leaves the mean of nothing undefined, and ONNX Runtime gives 0.
  return reduce(c, c[0], element_count(c.b.shape(c[0])) == 0 ? Kind::kSum : Kind::kMean, axes);
}

Value sum_of_magnitudes(Call& c, const Axes& axes) {
  return reduce(c, c.apply(Fn::kAbs, c[0]), Kind::kSum, axes);
}

Value sum_of_squares(Call& c, const Axes& axes) {
  return reduce(c, c.apply(Fn::kMul, c[0], c[0]), Kind::kSum, axes);
}

Value length(Call& c, const Axes& axes) { return c.apply(Fn::kSqrt, sum_of_squares(c, axes)); }

Value log_sum(Call& c, const Axes& axes) {
  return c.apply(Fn::kLog, reduce(c, c[0], Kind::kSum, axes));
}

Value log_sum_exp(Call& c, const Axes& axes) {
  const Value largest = reduce(c, c[0], Kind::kMax, axes);
  const Value is_finite = c.with(Fn::kLess, c.apply(Fn::kAbs, largest), INFINITY);
  const Value shift = c.select(is_finite, largest, c.b.scalar(0.0F));
  const Value sum = reduce(c, c.apply(Fn::kExp, c.apply(Fn::kSub, c[0], shift)), Kind::kSum, axes);
  return c.apply(Fn::kAdd, c.apply(Fn::kLog, sum), shift);
}

Value drop_unless_kept(Call& c, Value result, const Axes& axes) {
  return c.node.flag("keepdims", true) ? result : compose::remove_axes(c.b, result, axes);
}

Operator reduction(std::string_view name, int last_version, Types types, const Reduction& compute) {
  const auto translate = [compute](Call& c) {
    const Shape listed = c.integers("axes", 1);
    const Axes axes = c.node.flag("noop_with_empty_axes") ? c.axes(listed) : c.axes_or_all(listed);
    return drop_unless_kept(c, compute(c, axes), axes);
  };
  return Operator{name, 1, last_version, types, translate}.planning({1}).folding(
      Folds::kOnKnownIntegers);
}

Operator::Translate index_of(Kind extreme) {
  return [extreme](Call& c) {
    const Axes axes = {c.axis(0)};
    Value score = c[0];
    if (!is_float(c.b.type(score))) {
      score = c.b.cast(c.apply(Fn::kEqual, score, reduce(c, score, extreme, axes)), DType::kF32);
    } else if (extreme == Kind::kMin) {
      score = c.apply(Fn::kNeg, score);
    }
    const Kind kind = c.node.flag("select_last_index") ? Kind::kLastArgMax : Kind::kFirstArgMax;
    return drop_unless_kept(c, c.b.reduce(score, kind, axes, true), axes);
  };
}

Value cumulative_sum(Call& c) {
  return compose::cumulative_sum(c.b, c[0], c.b.axis_of(c[0], c.integer(1)),
                                 c.node.flag("exclusive"), c.node.flag("reverse"));
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", 1, 13, kNumber, index_of(Kind::kMax)},
      {"ArgMin", 1, 13, kNumber, index_of(Kind::kMin)},
      Operator{"CumSum", 11, 14, kNumber, cumulative_sum}.planning({1}),
      reduction("ReduceL1", 18, kNumber, sum_of_magnitudes),
      reduction("ReduceL2", 18, kFloat, length),
      reduction("ReduceLogSum", 28, kFloat, log_sum),
      reduction("ReduceLogSumExp", 28, kFloat, log_sum_exp),
      reduction("ReduceMax", 20, kNumber, plain(Kind::kMax)),
      reduction("ReduceMean", 18, kFloat, mean),
      reduction("ReduceMin", 20, kNumber, plain(Kind::kMin)),
      reduction("ReduceProd", 18, kNumber, plain(Kind::kProduct)),
      reduction("ReduceSum", 13, kNumber, plain(Kind::kSum)),
      reduction("ReduceSumSquare", 18, kNumber, sum_of_squares),
  };
}

}  // namespace clpace::ort
