#pragma once

#include <optional>

#include "graph/tensor.h"

namespace clpace {

struct Graph;
struct Node;

// What is known of a quantized tensor that is computed on as floats: each value is `scale` times a
// whole number from `low` to `high`.
struct Levels {
  float scale = 1;
  int low = 0;
  int high = 0;
};

// Those that an integer of 8 or 16 bits holds.
Levels levels_of(DType type);
// The levels of a node's result, where they follow from its operands'.
std::optional<Levels> levels_of(const Graph& graph, const Node& node);

}  // namespace clpace
