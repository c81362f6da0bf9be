#pragma once

#include "graph/graph.h"

namespace clpace {

// The node's result, if it is empty, or is elementwise work or data movement on constants.
std::optional<Constant> fold(const Graph& graph, const Node& node);

}  // namespace clpace
