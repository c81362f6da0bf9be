#pragma once

#include <memory>

#include "graph/graph.h"
#include "runtime/options.h"

namespace clpace {

// A device, opened with one set of options. Shared by the plans made for it.
class Backend {
 public:
  // Throws Error if there is no OpenCL or no such device.
  static std::shared_ptr<Backend> open(const Options& options);

  const Options& options() const;
  const Log& log() const;

  // Throws Unsupported if a tensor of the graph is too large for the device.
  void check_fits(const Graph& graph) const;
};

}  // namespace clpace
