#pragma once

#include <functional>

#include "graph/graph.h"

namespace clpace {

// The tensors that a launch's elementwise work may read. Devices accept 1,024 bytes of arguments.
constexpr int kMaxEpilogueTensors = 8;

// Decides which nodes share a launch. For each value that is computed into memory, the result lists
// the nodes that do it, in order and ending with the value itself; at most one is not elementwise.
// For all other values the list is empty. A Pad that `pads_in_place` counts as elementwise.
std::vector<std::vector<Value>> fuse_epilogues(const Graph& graph,
                                               const std::function<bool(Value)>& pads_in_place);

}  // namespace clpace
