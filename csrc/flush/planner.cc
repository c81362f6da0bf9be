#include "flush/planner.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

namespace clpace {
namespace {

constexpr std::array<double, 3> kDeviceScenarios = {0.9, 1.0, 1.1};
// What flushing after every kernel may add to the latency without showing above the noise.
constexpr double kUnseenFlushCost = 0.005;

// Unrolled, the pipeline's latency with m batches is the longest of m paths, where path j is the
// host's work up to flush j, the device's work from batch j on, and its contention with the later
// enqueues. Under a deadline, making each batch as long as its path allows is therefore never
// wrong. Returns whether that covers every kernel in `batches` or fewer.
bool fill_batches(const Costs& costs, const KernelTimes& kernels, int batches, double deadline_us,
                  Schedule& schedule) {
  const int count = kernels.count();
  // Every enqueue is on every path, whole or as contention.
  const double contended = costs.contention * costs.enqueue;
  const double per_kernel = std::max(costs.enqueue - contended + costs.flush_per_kernel, 1e-9);
  const double budget = deadline_us - costs.upload - costs.open_run - contended * count -
                        costs.submit_latency - costs.download;
  const double per_later_batch = costs.batch + costs.contention * costs.open_batch;
  schedule.clear();
  for (int batch = 1, begin = 0; batch <= batches; ++batch) {
    const double device =
        costs.batch + per_later_batch * (batches - batch) + costs.device_us(kernels, begin, count);
    const double reach = (budget - (costs.open_batch + costs.flush) * batch - device) / per_kernel;
    if (reach >= count) return true;
    if (reach >= begin + 1) schedule.push_back(begin = static_cast<int>(reach));
  }
  return false;
}

// Keeps the best of the schedules it is shown.
class Contest {
 public:
  Contest(const CostModel& model, Drafts& drafts)
      : model_(model),
        best_(drafts.best),
        trial_(drafts.trial),
        best_us_(hedged_us(model, best_)) {}

  bool offer(const Schedule& schedule) {
    if (!is_valid_schedule(schedule, model_.kernels.count())) return false;
    work_ += schedule.size() + 1;
    const double latency = hedged_us(model_, schedule);
    const bool simpler = latency <= best_us_ && schedule.size() < best_.size();
    if (!simpler && latency >= (1 - kLeastGain) * best_us_) return false;
    best_ = schedule;
    best_us_ = latency;
    return true;
  }

  // Hill climbing, for what optimal_schedule leaves out: the hedge and the driver's thread.
  void refine() {
    for (bool improved = true; improved;) {
      improved = false;
      for (size_t cut = 0; cut <= best_.size() && work_ < kWorkLimit; ++cut) {
        improved |= try_moves(cut);
      }
    }
  }

 private:
  static constexpr double kLeastGain = 1e-6;
  static constexpr size_t kWorkLimit = 200'000;  // Batches simulated; bounds the planning time.

  bool try_moves(size_t cut) {
    const auto edited = [&](auto edit) {
      trial_ = best_;
      edit(trial_, trial_.begin() + static_cast<std::ptrdiff_t>(cut));
      return offer(trial_);
    };
    const int begin = cut == 0 ? 0 : best_[cut - 1];
    const int end = cut == best_.size() ? model_.kernels.count() : best_[cut];
    if (edited([&](Schedule& all, auto at) { all.insert(at, (begin + end) / 2); })) return true;
    if (cut == best_.size()) return false;
    if (edited([](Schedule& all, auto at) { all.erase(at); })) return true;
    for (const int step : {-1, 1, -2, 2}) {
      const auto move = [step](int& position) { position += step; };
      if (edited([&](Schedule&, auto at) { move(*at); }) ||
          edited([&](Schedule& all, auto at) { std::for_each(at, all.end(), move); })) {
        return true;
      }
    }
    return false;
  }

  const CostModel& model_;
  Schedule& best_;
  Schedule& trial_;
  double best_us_;
  size_t work_ = 0;
};

// The driver's thread is a third stage. Merged into the host's, it gives the search a start.
Costs without_background(Costs costs, double share) {
  costs.flush += share * costs.background_flush;
  costs.flush_per_kernel += share * costs.background_per_kernel;
  costs.background_flush = costs.background_per_kernel = 0;
  return costs;
}

const Schedule& optimal_schedule(const Costs& costs, const KernelTimes& kernels, Drafts& drafts) {
  Schedule& best = drafts.optimal;
  Schedule& trial = drafts.trial;
  best.clear();
  double best_us = predict_us(costs, kernels, best);
  const double precision = 1e-7 * best_us;
  for (int batches = 2; batches <= kernels.count(); batches += 1 + batches / 32) {
    double impossible_us = 0;
    double deadline_us = best_us - precision;
    while (best_us - impossible_us > 2 * precision) {
      if (fill_batches(costs, kernels, batches, deadline_us, trial)) {
        best = trial;
        best_us = std::min(deadline_us, predict_us(costs, kernels, best));
      } else {
        impossible_us = deadline_us;
      }
      deadline_us = (impossible_us + best_us) / 2;
    }
  }
  return best;
}

int best_period(const CostModel& model, Schedule& draft) {
  const int count = model.kernels.count();
  int best = 1;
  double best_us = std::numeric_limits<double>::infinity();
  for (int period = count - 1; period >= 1; --period) {
    const double latency = hedged_us(model, make_periodic(draft, count, period));
    if (latency < best_us) {
      best = period;
      best_us = latency;
    }
  }
  return best;
}

}  // namespace

double hedged_us(const CostModel& model, const Schedule& schedule) {
  double sum = 0;
  for (const double factor : kDeviceScenarios) {
    sum += predict_us(model.costs.with_device_scaled(factor), model.kernels, schedule);
  }
  const double density = static_cast<double>(schedule.size()) / model.kernels.count();
  return sum / kDeviceScenarios.size() * (1 + kUnseenFlushCost * density);
}

Schedule optimal_schedule(const Costs& costs, const KernelTimes& kernels) {
  Drafts drafts(0);
  return optimal_schedule(costs, kernels, drafts);
}

int best_period(const CostModel& model) {
  Schedule draft;
  return best_period(model, draft);
}

Schedule plan_schedule(const CostModel& model, FlushPolicy::Kind policy) {
  Drafts drafts(0);
  return plan_schedule(model, policy, drafts);
}

const Schedule& plan_schedule(const CostModel& model, FlushPolicy::Kind policy, Drafts& drafts) {
  drafts.best.clear();
  if (!model.costs.defers) return drafts.best;
  Contest contest(model, drafts);
  const int period = best_period(model, drafts.trial);
  contest.offer(make_periodic(drafts.trial, model.kernels.count(), period));
  if (policy == FlushPolicy::Kind::kPeriod) return drafts.best;

  const bool threaded = model.costs.background_flush + model.costs.background_per_kernel > 0;
  for (const double share : {0.0, 0.5, 1.0}) {
    if (share > 0 && !threaded) break;
    for (const double factor : kDeviceScenarios) {
      const Costs costs = without_background(model.costs.with_device_scaled(factor), share);
      contest.offer(optimal_schedule(costs, model.kernels, drafts));
    }
  }
  contest.refine();
  return drafts.best;
}

}  // namespace clpace
