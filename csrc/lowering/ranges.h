// What is known of each tensor's values before any input is.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "graph/graph.h"

namespace clpace {

// Bounds on every element but a NaN.
struct Range {
  double low = -INFINITY;
  double high = INFINITY;
  bool is_whole = false;

  double size() const { return std::max(-low, high); }
};

// A constant, seen as a matrix of its last two axes. Its infinities count in no size.
struct Census {
  Range range;
  float size = 0;
  std::vector<float> row_sizes;
  std::vector<float> column_sizes;
  // The most that a column's positive elements add up to, and the least that its negative ones do.
  Range column_sums;
};

struct Ranges {
  explicit Ranges(const Graph& graph);

  const Range& operator[](Value value) const { return of_values[value]; }

  std::vector<Range> of_values;
  // Empty but for constants, and for the size of a view of one.
  std::vector<Census> censuses;
};

std::optional<Fn> function_of(const Node& node);
inline bool is_product(const Node& node) { return node.as<op::Conv>() || node.as<op::MatMul>(); }
// Whether each element is one of its operands', or else padding.
bool only_moves(const Node& node);
// Whether it is x * x, or a higher power of x.
bool is_square(const Node& node, const Ranges& ranges);

}  // namespace clpace
