#pragma once

#include "ort/model.h"
#include "runtime/backend.h"

namespace clpace::ort {

struct Placement {
  // Ascending node indices. Fusing each list into one node leaves the graph without a cycle.
  std::vector<std::vector<int>> partitions;
  // For each node, why it is in no partition; empty if it is in one.
  std::vector<std::string> reasons;
};

// With `take_every_island`, nodes are taken even where the CPU would be quicker.
Placement place(const Model& model, const Backend& backend, bool take_every_island,
                size_t max_partitions);

}  // namespace clpace::ort
