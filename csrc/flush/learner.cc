#include "flush/learner.h"

#include <algorithm>

#include "flush/planner.h"
#include "flush/statistics.h"

namespace clpace {
namespace {

constexpr int kProfiledRuns = 3;
constexpr size_t kFinalistsPerFit = 3;

int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }

// Short batches pile up behind a long one. That hides the host's and the driver's work on them,
// and leaves the device's.
Schedule long_then_short(int kernels, int first) {
  Schedule schedule = {std::max(1, first)};
  while (schedule.size() < 3 && schedule.back() + 1 < kernels) {
    schedule.push_back(schedule.back() + 1);
  }
  return schedule;
}

}  // namespace

Learner::Learner(FlushPolicy::Kind policy, int kernels, int runs)
    : policy_(policy),
      kernels_(kernels),
      runs_(runs),
      order_{doubling_schedule(kernels), KernelTiming::kEvents} {}

std::optional<Lesson> Learner::record(const RunTrace& trace) {
  if (++recorded_ <= kProfiledRuns) {
    record_profile(trace);
    if (recorded_ < kProfiledRuns) return std::nullopt;
  } else {
    orders_.push_back(order_);
    traces_.emplace_back(trace).download_us -= trace.copy_us;
    copies_us_.push_back(trace.copy_us);
  }
  if (recorded_ >= runs_) return conclude();
  const std::optional<RunOrder> probe = next_probe();
  order_ = probe ? *probe : RunOrder{next_finalist()};
  return std::nullopt;
}

void Learner::record_profile(const RunTrace& trace) {
  if (order_.timing == KernelTiming::kHostClock) {
    profiled_.push_back(trace);
    profile_ = profile_from_host_clock(profiled_);
  } else if (has_usable_stamps(trace)) {
    profiled_.push_back(trace);
    profile_ = profile_from_events(profiled_);
    order_.schedule = long_then_short(kernels_, recorded_ == 1 ? kernels_ / 2 : kernels_ - 3);
  } else if (profiled_.empty()) {
    order_ = {periodic_schedule(kernels_, 1), KernelTiming::kHostClock};
  }
}

std::optional<RunOrder> Learner::next_probe() const {
  const auto in_batches = [&](int batches) {
    return RunOrder{periodic_schedule(kernels_, divide_up(kernels_, batches))};
  };
  const auto paused = [&](Schedule schedule) {
    const double wait_us = std::min(traces_[0].download_us, traces_[2].download_us);
    return RunOrder{std::move(schedule), KernelTiming::kOff, wait_us};
  };
  switch (traces_.size()) {
    case 0:  // Host and device take turns, so their times add up.
    case 2:
      return RunOrder{};
    case 1:
      return in_batches(6);
    case 3:  // A driver that does not defer works through the pause, and the wait vanishes.
    case 8:
      return paused({});
    case 4:  // The costs per batch dominate.
      return in_batches(64);
    case 5:  // The device catches up, which leaves the cost of a round trip.
      return paused({kernels_ - 1});
    case 6:
      return RunOrder{{std::max(1, 2 * kernels_ / 3)}};
    case 7:
      return in_batches(12);
    case 9:
      return RunOrder{long_then_short(kernels_, kernels_ - 4)};
    default:
      return std::nullopt;
  }
}

Schedule Learner::next_finalist() {
  const size_t turn = finalists_.size() % kFinalistsPerFit;
  if (turn == 0) estimate_ = estimate_costs(profile_, traces_);
  // The best period is the uneven schedule's rival, and shows the model from another side.
  const FlushPolicy::Kind policy = turn == 1 ? FlushPolicy::Kind::kPeriod : policy_;
  finalists_.push_back(plan_schedule(estimate_.model, policy));
  return finalists_.back();
}

// The model's figure, moved towards what this very schedule measured as far as the noise allows.
double Learner::expected_us(const Schedule& schedule) const {
  const CostModel& model = estimate_.model;
  std::vector<double> errors;
  for (size_t i = 0; i < traces_.size(); ++i) {
    if (orders_[i].schedule != schedule || orders_[i].pause_us > 0) continue;
    errors.push_back(traces_[i].total_us() - replay_us(model.costs, model.kernels, traces_[i]));
  }
  const double planned_us = hedged_us(estimate_.cautious_model(), schedule);
  if (errors.size() < 2) return planned_us;
  constexpr double kModelError = 0.01;
  const double evidence = static_cast<double>(errors.size()) * kModelError * kModelError;
  const double trust = evidence / (evidence + estimate_.noise * estimate_.noise);
  return planned_us + trust * quantile(errors, errors.size() == 2 ? 0 : 0.5);
}

Lesson Learner::conclude() {
  estimate_ = estimate_costs(profile_, traces_);
  Lesson lesson{estimate_.model, plan_schedule(estimate_.cautious_model(), policy_)};
  lesson.model.costs.download += median(copies_us_);
  if (!lesson.model.costs.defers) return lesson;
  finalists_.emplace_back();
  for (const Schedule& rival : finalists_) {
    if (expected_us(rival) < expected_us(lesson.schedule)) lesson.schedule = rival;
  }
  return lesson;
}

}  // namespace clpace
