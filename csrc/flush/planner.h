#pragma once

#include "flush/cost_model.h"
#include "flush/policy.h"
#include "flush/schedule.h"

namespace clpace {

// The schedule with the least predicted latency for a deferring driver with no background costs.
// Exact up to 32 batches; beyond that it tries batch counts 3% apart.
Schedule optimal_schedule(const Costs& costs, const KernelTimes& kernels);

// The mean latency over devices somewhat faster and slower than the model's, with a small charge
// for each flush. An optimal schedule has no slack anywhere, so planning by this figure gives up a
// little to be safe from noise.
double hedged_us(const CostModel& model, const Schedule& schedule);

// The best period among those that flush at all. Needs two kernels or more.
int best_period(const CostModel& model);

// Room for planning. With it, following a device's speed allocates nothing during a user's runs.
struct Drafts {
  explicit Drafts(int kernels) {
    for (Schedule* draft : {&best, &optimal, &trial}) draft->reserve(kernels);
  }
  Schedule best, optimal, trial;
};

// What `adaptive` or `period` does under this model.
const Schedule& plan_schedule(const CostModel& model, FlushPolicy::Kind policy, Drafts& drafts);
Schedule plan_schedule(const CostModel& model, FlushPolicy::Kind policy);

}  // namespace clpace
