#pragma once

#include "graph/graph.h"

namespace clpace {

// Decides which nodes share a launch. For each value that is computed into memory, the result lists
// the nodes that do it, in order and ending with the value itself; at most one is not elementwise.
// For all other values the list is empty.
std::vector<std::vector<Value>> fuse(const Graph& graph);

}  // namespace clpace
