// A tensor that follows from open sizes cannot be folded and then inspected. These find out what it
// holds from the nodes that make it. Each sees it as a stack of equal matrices.
#pragma once

#include "graph/graph.h"

namespace clpace {

// The integers first + row * down + column * across.
struct Ramp {
  Size first = 0;
  int64_t down = 0;
  int64_t across = 0;
};

// One value where column <= row + offset, and another in the rest. Without an offset, it has just
// the first.
struct Triangle {
  std::optional<Size> offset;
  // Those two.
  Constant values;
};

std::optional<Ramp> ramp_of(const Graph& graph, Value value);
// Of the value when it is broadcast to this shape, which has its rank.
std::optional<Triangle> triangle_of(const Graph& graph, Value value, const Shape& shape);

}  // namespace clpace
