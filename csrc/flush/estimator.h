#pragma once

#include <vector>

#include "flush/cost_model.h"
#include "flush/kernel_profile.h"
#include "flush/run.h"

namespace clpace {

struct Estimate {
  CostModel model;
  double noise = 0;  // The typical relative error that the model leaves in one run.

  // The model to plan by. Where host and driver contend erratically, a flush gains less than the
  // fit says, so this charges a margin for each.
  CostModel cautious_model() const;
};

// The costs that best explain runs made with KernelTiming::kOff. The host's are timed directly.
// The rest start from the profile and are fitted to the end-to-end times, once for each kind of
// driver: one that starts kernels at once, one that defers them, and one that flushes on a thread
// of its own.
Estimate estimate_costs(const KernelProfile& profile, const std::vector<RunTrace>& traces);

}  // namespace clpace
