#include "flush/pacer.h"

#include "base/error.h"
#include "flush/planner.h"
#include "flush/statistics.h"

namespace clpace {
namespace {

// How far runs may stray from the model, as a share of their time, before it is learned again. Each
// false alarm widens this.
constexpr double kFirstTolerance = 0.2;
constexpr double kWidening = 1.5;
constexpr int kWindowsToAlarm = 2;
constexpr double kGainOfATrueAlarm = 0.02;

}  // namespace

Pacer::Pacer(FlushPolicy policy, int kernels, Schedule first)
    : policy_(policy), kernels_(kernels), tolerance_(kFirstTolerance) {
  if (learns()) {
    schedule_ = std::move(first);
  } else if (policy.kind == FlushPolicy::Kind::kFixed) {
    schedule_ = periodic_schedule(kernels, policy.period);
  } else if (policy.kind == FlushPolicy::Kind::kDoubling) {
    schedule_ = doubling_schedule(kernels);
  }
}

void Pacer::resume(const Lesson& lesson) {
  if (!learns()) return;
  if (lesson.model.kernels.count() != kernels_) fail("the saved costs are for another plan");
  model_ = lesson.model;
  schedule_ = lesson.schedule;
}

void Pacer::inherit(const Lesson& lesson) {
  if (!learns()) return;
  const Costs& costs = lesson.model.costs;
  prior_ = {costs, costs.defers};
  // Only a driver on which flushes have won a trial gets any untried.
  if (lesson.schedule.empty() || !schedule_.empty()) return;
  const std::vector<double> alike(kernels_, lesson.model.kernels.mean());
  schedule_ = propose({costs, KernelTimes(alike)}, policy_.kind).front().schedule;
}

bool Pacer::asks_if_driver_defers() const {
  return learns() && prior_.defers && (learner_ ? learner_->is_starting() : !model_) &&
         next().empty();
}

void Pacer::wait_for_fit() const {
  if (learner_) learner_->wait_for_fit();
}

bool Pacer::record(const RunTrace& trace) {
  last_run_us_ = trace.total_us();
  if (!learns()) return false;
  if (trace.began_unflushed) prior_.defers = false;
  if (learner_) {
    learner_->record(trace);
    if (!learner_->finished()) return false;
    finish_learning();
    return true;
  }
  if (!model_) {
    start_learning();
  } else if (warm_) {
    watch(*model_, trace);
  }
  warm_ = true;
  return false;
}

void Pacer::start_learning() {
  learner_ = std::make_unique<Learner>(policy_.kind, kernels_, schedule_, prior_);
}

void Pacer::finish_learning() {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a search ends only after its fit.
  model_ = learner_->estimate()->model;
  const double gain = 1 - model_->predict_us(learner_->in_use()) / model_->predict_us(schedule_);
  tolerance_ = checked_ && gain < kGainOfATrueAlarm ? kWidening * tolerance_ : kFirstTolerance;
  schedule_ = learner_->in_use();
  learner_.reset();
  prior_ = {};  // Another search will mean that the driver has changed.
  checked_ = true;
  slowdown_ = 1;
  ++times_learned_;
}

void Pacer::watch(const CostModel& model, const RunTrace& trace) {
  // The model's upload includes part of the first enqueue.
  window_[watched_++] = {trace.upload_us + trace.enqueue_us(), trace.flush_us(), trace.wait_us};
  if (watched_ < kWindow) return;
  watched_ = 0;

  HostTimes predicted = model.predict(schedule_);
  predicted.enqueue += model.costs.upload;
  HostTimes seen;
  double astray_us = 0;
  for (double HostTimes::* part : {&HostTimes::enqueue, &HostTimes::flush, &HostTimes::wait}) {
    std::array<double, kWindow> times;
    for (size_t i = 0; i < kWindow; ++i) times[i] = window_[i].*part;
    seen.*part = median(times);
    astray_us += std::abs(seen.*part - predicted.*part);
  }
  if (predicted.sum() > 0) slowdown_ = seen.sum() / predicted.sum();

  const bool astray = astray_us > tolerance_ * std::min(seen.sum(), predicted.sum());
  windows_astray_ = astray ? windows_astray_ + 1 : 0;
  if (windows_astray_ >= (checked_ ? kWindowsToAlarm : 1)) {
    windows_astray_ = 0;
    start_learning();
  } else {
    checked_ = true;
  }
}

std::optional<Lesson> Pacer::lesson() const {
  const std::optional<CostModel> latest = model();
  if (!latest) return std::nullopt;
  return Lesson{*latest, schedule()};
}

std::optional<CostModel> Pacer::model() const {
  if (learner_ && learner_->estimate()) return learner_->estimate()->model;
  if (!model_) return std::nullopt;
  return model_->scaled(slowdown_);
}

}  // namespace clpace
