// The norms and products that ONNX Runtime's optimizers fuse with their neighbours.
#include <algorithm>

#include "ort/operators/heads.h"
#include "ort/operators/layers.h"

namespace clpace::ort {
namespace {

using Norm = op::Normalize::Kind;

Value normalized(Call& c, Value x, Norm kind, size_t gain) {
  const Value plain = c.b.normalize(x, {kind, c.node.real("epsilon", 1e-12F)}, {-1});
  return c.apply(Fn::kMul, plain, c[gain]);
}

void check_skip_norm(const Node& node) {
  require(!node.has_output(1) && !node.has_output(2), "its statistics are not implemented");
  require_at_most(node, 5, 4);
}

Value with_skip(Call& c, size_t bias) {
  return c.further_outputs[3] = c.with_optional(Fn::kAdd, c.apply(Fn::kAdd, c[0], c[1]), bias);
}

Value skip_layer_norm(Call& c) {
  return c.with_optional(Fn::kAdd, normalized(c, with_skip(c, 4), Norm::kStandardize, 2), 3);
}

Value skip_rms_norm(Call& c) { return normalized(c, with_skip(c, 3), Norm::kRootMeanSquare, 2); }

// How many tokens of each batch are not padding. Without a mask, the CPU provider gives zeros.
Value token_counts(Call& c) {
  if (!c.has(7)) return c.b.broadcast(c.b.scalar(0, DType::kI32), {c.b.shape(c[0])[0]});
  const Value flags = c.b.cast(c.with(Fn::kEqual, c[7], 1), DType::kF32);
  return c.b.reduce(flags, op::Reduce::Kind::kSum, {1}, false);
}

Value embed_layer_norm(Call& c) {
  require(c.b.rank(c[0]) == 2, "its tokens have the shape ", c.b.shape(c[0]));
  const auto rows = [&](size_t table, size_t indices) {
    return c.b.gather(c[table], c[indices], 0, op::Gather::Negative::kOutOfRange);
  };
  const Value places =
      c.has(8) ? rows(3, 8) : compose::slice_axis(c.b, c[3], 0, 0, c.b.shape(c[0])[1]);
  Value sum = c.apply(Fn::kAdd, rows(2, 0), places);
  if (c.has(1)) sum = c.apply(Fn::kAdd, sum, rows(4, 1));
  c.further_outputs[1] = token_counts(c);
  c.further_outputs[2] = sum;
  return c.apply(Fn::kAdd, normalized(c, sum, Norm::kStandardize, 5), c[6]);
}

// With transBatch, an operand's first axis belongs just before its last.
Value fused_matmul(Call& c) {
  const auto operand = [&](size_t index, const std::string& letter) {
    Value x = c[index];
    if (c.b.rank(x) < 2) return x;
    if (c.node.flag("transBatch" + letter)) {
      Axes order = identity_order(c.b.rank(x));
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = c.b.transpose(x, order);
    }
    return c.node.flag("trans" + letter) ? compose::transpose_matrices(c.b, x) : x;
  };
  const Value left = operand(0, "A");
  const Value product = multiply_matrices(c.b, left, operand(1, "B"));
  const float alpha = c.node.real("alpha", 1);
  return alpha == 1 ? product : c.with(Fn::kMul, product, alpha);
}

}  // namespace

Operators fused_layer_operators() {
  constexpr std::string_view kNoStatistics = "no output of the mean or the deviation";
  return {
      {"com.microsoft.EmbedLayerNormalization", 1, 1, kNumber, embed_layer_norm},
      {"com.microsoft.FusedMatMul", 1, 1, kFloat, fused_matmul},
      Operator{"com.microsoft.SkipLayerNormalization", 1, 1, kFloat, skip_layer_norm}.limited(
          check_skip_norm, kNoStatistics),
      Operator{"com.microsoft.SkipSimplifiedLayerNormalization", 1, 1, kFloat, skip_rms_norm}
          .limited(check_skip_norm, kNoStatistics),
  };
}

}  // namespace clpace::ort
