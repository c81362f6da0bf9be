#pragma once

#include "flush/cost_model.h"
#include "flush/policy.h"

namespace clpace {

// The schedule with the least predicted latency, to within this share of it. Beyond 16 batches it
// tries only some numbers of them, and with a background flush it is a good guess.
Schedule optimal_schedule(CostModel model, double precision = 1e-3);

// The mean latency over devices somewhat faster and slower than the model's. An optimal schedule
// has no slack anywhere, so planning by this figure gives up a little to be safe from noise.
double hedged_us(const CostModel& model, const Schedule& schedule);

struct Proposal {
  Schedule schedule;
  double hedged_us = 0;
};

// The schedules that the policy might use, the best first. Never flushing is always among them.
std::vector<Proposal> propose(const CostModel& model, FlushPolicy::Kind policy);

// The best period among those that flush at all. Needs two kernels or more.
int best_period(const CostModel& model);

}  // namespace clpace
