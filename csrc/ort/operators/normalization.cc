// Softmax and the normalizations.
#include <algorithm>

#include "ort/operators.h"

namespace clpace::ort {
namespace {

using Kind = op::Normalize::Kind;
using Reduce = op::Reduce::Kind;

float epsilon_of(const Call& c) { return c.node.real("epsilon", 1e-5F); }

// Before opset 13, the axis and all after it count as one.
Axes softmax_axes(const Call& c) {
  return c.node.version < 13 ? c.axes_from(c.axis(1)) : Axes{c.axis(-1)};
}

Operator::Translate softmax(Kind kind) {
  return [kind](Call& c) { return c.b.normalize(c[0], {kind}, softmax_axes(c)); };
}

Value hardmax(Call& c) {
  const Axes axes = softmax_axes(c);
  const Shape shape = c.b.shape(c[0]);
  if (element_count(shape) == 0) return c[0];
  const Size outer = element_count({shape.begin(), shape.begin() + axes[0]});
  const Value rows = c.b.reshape(c[0], {outer, element_count(permute(shape, axes)), -1});
  const Value winner = c.b.reduce(rows, Reduce::kFirstArgMax, {1}, true);
  const Value positions = compose::positions_along(c.b, rows, 1, DType::kI32);
  return c.b.reshape(c.apply(Fn::kEqual, winner, positions), shape);
}

Value scale_channels(Call& c, Value x, Value scale, Value bias) {
  const Value scaled = c.apply(Fn::kMul, x, compose::along_axis(c.b, scale, x, 1));
  return c.apply(Fn::kAdd, scaled, compose::along_axis(c.b, bias, x, 1));
}

Value inverse_deviation(Call& c, Value variance) {
  const Value deviation = c.apply(Fn::kSqrt, c.with(Fn::kAdd, variance, epsilon_of(c)));
  return c.apply(Fn::kDiv, c.b.scalar(1.0F), deviation);
}

Value mean_square(Call& c, Value x, const Axes& axes) {
  return c.b.reduce(c.apply(Fn::kMul, x, x), Reduce::kMean, axes, true);
}

void check_batch_norm(const Node& node) {
  const bool gives_statistics = std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                                            [](const Tensor* output) { return output != nullptr; });
  require(!node.flag("training_mode") && !gives_statistics, "it is in training mode");
  require(node.flag("spatial", true), "statistics per element are not implemented");
}

Value batch_norm(Call& c) {
  const Value scale = c.apply(Fn::kMul, c[1], inverse_deviation(c, c[4]));
  return scale_channels(c, c[0], scale, c.apply(Fn::kSub, c[2], c.apply(Fn::kMul, c[3], scale)));
}

Value instance_norm(Call& c) {
  const Value standard = c.b.normalize(c[0], {Kind::kStandardize, epsilon_of(c)}, c.axes_from(2));
  return scale_channels(c, standard, c[1], c[2]);
}

Value group_norm(Call& c) {
  const Shape shape = c.b.shape(c[0]);
  const int64_t groups = c.node.integer("num_groups", 0);
  require(shape.size() >= 2 && groups > 0 && shape[1] % groups == 0, "the shape ", shape,
          " does not divide into ", groups, " groups");
  const Value grouped = c.b.reshape(c[0], {shape[0], groups, -1});
  const Value standard = c.b.normalize(grouped, {Kind::kStandardize, epsilon_of(c)}, {2});
  // The scale and the bias were per group until opset 21.
  if (c.node.version < 21) return c.b.reshape(scale_channels(c, standard, c[1], c[2]), shape);
  return scale_channels(c, c.b.reshape(standard, shape), c[1], c[2]);
}

Value layer_norm(Call& c) {
  const Axes axes = c.axes_from(c.axis(-1));
  if (c.node.has_output(1) || c.node.has_output(2)) {
    const Value mean = c.b.reduce(c[0], Reduce::kMean, axes, true);
    c.further_outputs[1] = mean;
    c.further_outputs[2] =
        inverse_deviation(c, mean_square(c, c.apply(Fn::kSub, c[0], mean), axes));
  }
  const Value standard = c.b.normalize(c[0], {Kind::kStandardize, epsilon_of(c)}, axes);
  return c.with_optional(Fn::kAdd, c.apply(Fn::kMul, standard, c[1]), 2);
}

Value rms_norm(Call& c) {
  const Axes axes = c.axes_from(c.axis(-1));
  if (c.node.has_output(1)) c.further_outputs[1] = inverse_deviation(c, mean_square(c, c[0], axes));
  return c.apply(Fn::kMul, c.b.normalize(c[0], {Kind::kRootMeanSquare, epsilon_of(c)}, axes), c[1]);
}

Value mean_variance_norm(Call& c) {
  const Axes axes = c.axes_or_all(c.node.integers("axes"));
  const Value centered = c.apply(Fn::kSub, c[0], c.b.reduce(c[0], Reduce::kMean, axes, true));
  const Value deviation = c.apply(Fn::kSqrt, mean_square(c, centered, axes));
  return c.apply(Fn::kDiv, centered, c.with(Fn::kAdd, deviation, c.node.real("epsilon", 1e-9F)));
}

Value lp_norm(Call& c) {
  const bool is_euclidean = c.node.integer("p", 2) == 2;
  const Value terms = is_euclidean ? c.apply(Fn::kMul, c[0], c[0]) : c.apply(Fn::kAbs, c[0]);
  const Value sum = c.b.reduce(terms, Reduce::kSum, {c.axis(-1)}, true);
  const Value norm = is_euclidean ? c.apply(Fn::kSqrt, sum) : sum;
  return c.select(c.with(Fn::kEqual, norm, 0), norm, c.apply(Fn::kDiv, c[0], norm));
}

Value local_response_norm(Call& c) {
  const int64_t size = c.node.integer("size", 0);
  require(size > 0, "the size must be positive");
  const op::Slide channels{size, 1, 1, (size - 1) / 2, size / 2};
  return compose::local_response_norm(c.b, c[0], c.axis(1), channels, c.node.real("alpha", 1e-4F),
                                      c.node.real("bias", 1), c.node.real("beta", 0.75F));
}

}  // namespace

Operators normalization_operators() {
  return {
      Operator{"BatchNormalization", 7, 15, kFloat, batch_norm}.limited(
          check_batch_norm, "inference only, with statistics per channel"),
      {"GroupNormalization", 18, 21, kFloat, group_norm},
      {"Hardmax", 1, 13, kFloat, hardmax},
      {"InstanceNormalization", 6, 22, kFloat, instance_norm},
      {"LRN", 1, 13, kFloat, local_response_norm},
      // ONNX Runtime makes version 1 of this, and SimplifiedLayerNormalization, by fusing nodes.
      {"LayerNormalization", 1, 17, kFloat, layer_norm},
      {"LogSoftmax", 1, 13, kFloat, softmax(Kind::kLogSoftmax)},
      {"LpNormalization", 1, 22, kFloat, lp_norm},
      {"MeanVarianceNormalization", 9, 29, kFloat, mean_variance_norm},
      {"RMSNormalization", 23, 23, kFloat, rms_norm},
      {"SimplifiedLayerNormalization", 1, 1, kFloat, rms_norm},
      {"Softmax", 1, 13, kFloat, softmax(Kind::kSoftmax)},
  };
}

}  // namespace clpace::ort
