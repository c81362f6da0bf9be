#pragma once

#include "graph/graph.h"

namespace clpace {

// The stack's sizes, followed by the last two of the shape.
Shape stacked(Shape stack, const Shape& shape);
// The order that swaps the last two axes.
Axes matrix_transposition(size_t rank);

// Queries, keys or values, as they were before being scaled, transposed and repeated.
struct Matrices {
  Value value;
  bool is_transposed = false;
  double scale = 1;
  int64_t repeats = 1;
};

// What is needed to make one node of an attention that is spelled out.
struct AttentionMatch {
  struct MaskOperand {
    Value value;
    // The leading sizes of the scores, where it meets them.
    Shape stack;
    bool is_negated = false;
  };

  op::Attention attention;
  std::vector<MaskOperand> mask_operands;
  Shape batch_and_heads;
  std::array<Matrices, 3> factors;
  std::vector<int> origins;
};

// `product` is a MatMul, which may be that of a softmax and the values.
std::optional<AttentionMatch> match_attention(const Graph& graph,
                                              const std::vector<std::vector<Value>>& users,
                                              Value product);

}  // namespace clpace
