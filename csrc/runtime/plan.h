#pragma once

#include <memory>

#include "graph/graph.h"
#include "runtime/backend.h"

namespace clpace {

// A graph made ready to run: kernels built, memory placed, arguments bound.
class Plan {
 public:
  // `origin_names` names the model's nodes, by the numbers given to Builder::set_origin.
  Plan(std::shared_ptr<Backend> backend, Graph graph, std::vector<std::string> origin_names);

  // One row-major host array for each input and output of the graph. Threads take turns.
  void run(const void* const* inputs, void* const* outputs);
};

}  // namespace clpace
