#include "flush/planner.h"

#include <algorithm>
#include <array>
#include <utility>

namespace clpace {
namespace {

// What flushing after every kernel may add to the latency without showing above the noise.
constexpr double kUnseenFlushCost = 0.005;

// Unrolled, the latency with m batches is the longest of m paths, where path j is the host's work
// up to flush j, the device's work from batch j on, and its contention with the later enqueues.
// Under a deadline, making each batch as long as its path allows is therefore never wrong. Returns
// whether that covers every kernel in `batches` or fewer.
bool fill_batches(const CostModel& model, int batches, double deadline_us, Schedule& schedule) {
  const Costs& costs = model.costs;
  const int count = model.kernels.count();
  // Every enqueue is on every path, whole or as contention.
  const double contended = costs.contention * costs.enqueue;
  const double per_kernel = std::max(costs.enqueue - contended + costs.flush_per_kernel, 1e-9);
  const double budget = deadline_us - contended * count - costs.download;
  const double per_later_batch = costs.batch + costs.contention * costs.open_batch;
  schedule.clear();
  for (int batch = 1, begin = 0; batch <= batches; ++batch) {
    const double device =
        costs.batch + per_later_batch * (batches - batch) + model.kernels.sum(begin, count);
    const double reach = (budget - (costs.open_batch + costs.flush) * batch - device) / per_kernel;
    if (reach >= count) return true;
    if (reach >= begin + 1) schedule.push_back(begin = static_cast<int>(reach));
  }
  return false;
}

using Scenarios = std::array<CostModel, 3>;

Scenarios scenarios_of(const CostModel& model) {
  constexpr double kHedge = 0.12;
  return {model,
          {model.costs, model.kernels.scaled(1 - kHedge)},
          {model.costs, model.kernels.scaled(1 + kHedge)}};
}

double mean_us(const Scenarios& scenarios, const Schedule& schedule) {
  double sum = 0;
  for (const CostModel& scenario : scenarios) sum += scenario.predict(schedule).sum();
  const double density = static_cast<double>(schedule.size()) / scenarios[0].kernels.count();
  return sum / scenarios.size() * (1 + kUnseenFlushCost * density);
}

// Moves, adds and removes single flushes while that helps. Where there are many, one hardly counts.
Schedule polish(const Scenarios& scenarios, Schedule best) {
  constexpr size_t kMostFlushes = 16;
  double best_us = mean_us(scenarios, best);
  const auto improves = [&](int remove, int add) {
    Schedule trial = best;
    trial.erase(std::remove(trial.begin(), trial.end(), remove), trial.end());
    if (add > 0) trial.insert(std::lower_bound(trial.begin(), trial.end(), add), add);
    if (!is_valid_schedule(trial, scenarios[0].kernels.count())) return false;
    const double trial_us = mean_us(scenarios, trial);
    if (trial_us >= best_us) return false;
    best = std::move(trial);
    best_us = trial_us;
    return true;
  };
  const auto improves_at = [&](int end) {
    return improves(end, 0) || improves(end, end - 1) || improves(end, end + 1) ||
           improves(0, end / 2) || improves(0, end + 1);
  };
  for (bool improved = true; improved && best.size() <= kMostFlushes;) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `improves` changes `best`.
    const Schedule ends = best;
    improved = std::any_of(ends.begin(), ends.end(), improves_at);
  }
  return best;
}

// Every period up to 64, and longer ones 3% apart.
int next_period(int period) { return period + 1 + period / 64; }

}  // namespace

Schedule optimal_schedule(CostModel model, double precision) {
  Costs& costs = model.costs;
  // A thread of the driver's holds batches apart, much as the host does.
  const double host_us = costs.open_batch + costs.flush;
  costs.flush += std::max(0.0, std::exchange(costs.background_flush, 0) - host_us);
  const int count = model.kernels.count();
  Schedule best;
  Schedule trial;
  double best_us = model.predict(best).sum();
  const double precision_us = precision * best_us;
  for (int batches = 2; batches <= count; batches += 1 + batches / 16) {
    const double all_host_us = costs.enqueue_us(count) + costs.flush_us(count) +
                               (batches - 1) * (costs.open_batch + costs.flush);
    double impossible_us =
        costs.download + std::max(all_host_us, batches * costs.batch + model.kernels.sum(0, count));
    if (impossible_us >= best_us) break;
    double deadline_us = best_us - precision_us;
    while (best_us - impossible_us > 2 * precision_us) {
      if (fill_batches(model, batches, deadline_us, trial)) {
        best = trial;
        best_us = std::min(deadline_us, model.predict(best).sum());
      } else {
        impossible_us = deadline_us;
      }
      deadline_us = (impossible_us + best_us) / 2;
    }
  }
  return best;
}

double hedged_us(const CostModel& model, const Schedule& schedule) {
  return mean_us(scenarios_of(model), schedule);
}

std::vector<Proposal> propose(const CostModel& model, FlushPolicy::Kind policy) {
  const int count = model.kernels.count();
  const Scenarios scenarios = scenarios_of(model);
  std::vector<Proposal> proposals;
  const auto add = [&](const Schedule& schedule) {
    proposals.push_back({schedule, mean_us(scenarios, schedule)});
  };
  const auto faster = [](const auto& a, const auto& b) { return a.hedged_us < b.hedged_us; };
  add({});
  for (int period = 1; period < count; period = next_period(period)) {
    add(periodic_schedule(count, period));
  }
  if (policy == FlushPolicy::Kind::kAdaptive) {
    add(polish(scenarios, std::min_element(proposals.begin(), proposals.end(), faster)->schedule));
    for (const CostModel& one : scenarios) add(polish(scenarios, optimal_schedule(one)));
  }
  std::stable_sort(proposals.begin(), proposals.end(), faster);
  return proposals;
}

int best_period(const CostModel& model) {
  const std::vector<Proposal> periods = propose(model, FlushPolicy::Kind::kPeriod);
  const auto flushes = [](const Proposal& proposal) { return !proposal.schedule.empty(); };
  return std::find_if(periods.begin(), periods.end(), flushes)->schedule.front();
}

}  // namespace clpace
