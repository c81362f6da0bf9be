#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace clpace {

// For each value, a digest of how it is computed. It is the same in every process, for any order of
// the nodes, and mostly for any size of the inputs. Constants are only sampled, so values that
// differ may share one.
std::vector<std::string> fingerprints_of(const Graph& graph);

// Coarser ones, which leave out all that may follow from a size: the constants that are not
// weights, and where a slice or a padding starts.
std::vector<std::string> open_fingerprints_of(const Graph& graph);

// That of the whole graph, from the finer ones.
std::string fingerprint_of(const Graph& graph);

}  // namespace clpace
