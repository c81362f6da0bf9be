#pragma once

#include "graph/graph.h"

namespace clpace {

// Whether it is elementwise work or data movement, which the host can do.
bool is_foldable(const Node& node);

// The node's result, if it is empty, or is such work on constants that no open size decides.
std::optional<Constant> fold(const Graph& graph, const Node& node);

// The elements of its result, if they are a few integers that follow from op::Sizes.
std::optional<Shape> fold_sizes(const Graph& graph, const Node& node);

// The result of a value that follows from constants and sizes by foldable nodes. It pins the sizes.
Constant fold_pinned(const Graph& graph, Value value);

}  // namespace clpace
