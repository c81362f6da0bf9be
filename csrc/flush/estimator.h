#pragma once

#include <optional>

#include "flush/cost_model.h"
#include "flush/run.h"

namespace clpace {

struct Estimate {
  CostModel model;
  // How far a run's time strays from another's with the same flushes, as a share.
  double noise = 0;
};

// What is known of a driver before a search.
struct Prior {
  std::optional<Costs> costs;  // Learned from other kernels.
  bool defers = true;
};

// Fits the model to past runs, of which one at least had no flush.
Estimate estimate_costs(const std::vector<RunTrace>& traces, const Prior& prior);

}  // namespace clpace
