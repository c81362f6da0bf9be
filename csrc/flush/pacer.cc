#include "flush/pacer.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "flush/planner.h"

namespace clpace {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kRunsToCheckSaved = 3;

// Drift up to this factor is followed by rescaling the model. More, for long enough, means that
// the costs may have changed in kind. Each false alarm widens a tolerance.
constexpr double kFirstTolerance = 1.25;
constexpr double kWidestHostTolerance = 1.8;
constexpr int kWindowsToAlarm = 2;

constexpr double kDriftSmoothing = 0.7;
constexpr double kDriftToReplan = 0.015;
constexpr double kGainToSwitch = 0.01;

}  // namespace

Pacer::Pacer(FlushPolicy policy, int kernels)
    : policy_(policy),
      kernels_(kernels),
      drafts_(kernels),
      host_tolerance_(kFirstTolerance),
      device_tolerance_(kFirstTolerance) {
  steady_.schedule.reserve(kernels);
  if (policy.kind == FlushPolicy::Kind::kFixed) {
    steady_.schedule = periodic_schedule(kernels, policy.period);
  } else if (policy.kind == FlushPolicy::Kind::kDoubling) {
    steady_.schedule = doubling_schedule(kernels);
  }
}

const RunOrder& Pacer::order() const {
  if (learner_) return learner_->order();
  return spot_check_ ? spot_check_->order() : steady_;
}

bool Pacer::record(const RunTrace& trace) {
  if (!learns()) return false;
  last_run_us_ = trace.total_us();
  if (learner_) {
    std::optional<Lesson> lesson = learner_->record(trace);
    if (lesson) adopt(*lesson);
    return lesson.has_value();
  }
  if (!learned_) {
    learner_.emplace(policy_.kind, kernels_, Learner::kRuns);
  } else if (spot_check_) {
    if (const auto verdict = spot_check_->record(*learned_, trace)) act_on(*learned_, *verdict);
  } else if (warm_) {
    watch(*learned_, trace);
  }
  warm_ = true;
  return false;
}

void Pacer::adopt(const Lesson& lesson) {
  const double before_us = hedged_us(lesson.model, schedule());
  const double after_us = hedged_us(lesson.model, lesson.schedule);
  const bool same_kind = learned_ && learned_->costs.defers == lesson.model.costs.defers;
  const bool false_alarm = checked_ && same_kind && before_us < (1 + kGainToSwitch) * after_us;
  if (false_alarm) {
    host_tolerance_ = std::min(1.2 * host_tolerance_, kWidestHostTolerance);
    device_tolerance_ *= 1.2;
  } else {
    host_tolerance_ = device_tolerance_ = kFirstTolerance;
    steady_.schedule = lesson.schedule;
  }

  accepted_regret_ = regret(lesson.model, schedule());
  learned_ = drifted_ = lesson.model;
  learner_.reset();
  ++lessons_;
  checked_ = true;
  drift_ = last_reading_ = planned_drift_ = {};
}

void Pacer::watch(const CostModel& learned, const RunTrace& trace) {
  window_.add(trace);
  if (window_.size() < (checked_ ? RunWindow::kCapacity : kRunsToCheckSaved)) return;
  const DriftReading reading = read_drift(learned, schedule(), window_.take());

  // Where kernels are known to start at once, the host's costs hardly matter.
  const bool lenient = checked_ && !learned.costs.defers;
  const double host_tolerance = lenient ? kWidestHostTolerance : host_tolerance_;
  const bool same_host = reading.host_severity <= host_tolerance;
  const bool same_device = reading.device_severity <= device_tolerance_;
  if (!checked_ && !(same_host && same_device)) {
    learner_.emplace(policy_.kind, kernels_, Learner::kRuns - kRunsToCheckSaved);
    return;
  }
  checked_ = true;
  if (same_host) {
    drift_.move_towards(reading.drift, last_reading_, kDriftSmoothing);
    last_reading_ = reading.drift;
    follow_drift(learned);
  }

  drifted_windows_ = same_host && same_device ? 0 : drifted_windows_ + 1;
  if (drifted_windows_ < kWindowsToAlarm) return;
  drifted_windows_ = 0;
  if (same_host) {
    spot_check_.emplace(schedule(), kernels_);
  } else {
    learner_.emplace(policy_.kind, kernels_, Learner::kRuns);
  }
}

void Pacer::act_on(const CostModel& learned, const SpotCheck::Verdict& verdict) {
  spot_check_.reset();
  if (!verdict.holds) {
    learner_.emplace(policy_.kind, kernels_, Learner::kRuns);
    return;
  }
  const DriftReading& reading = verdict.reading;
  device_tolerance_ = std::max(device_tolerance_, kFirstTolerance * reading.device_severity);
  drift_ = last_reading_ = reading.drift;
  follow_drift(learned);
}

void Pacer::follow_drift(const CostModel& learned) {
  const auto moved = [&](double Drift::* part) {
    return std::abs(drift_.*part / planned_drift_.*part - 1) > kDriftToReplan;
  };
  if (!learned.costs.defers) return;
  if (!moved(&Drift::enqueue) && !moved(&Drift::flush) && !moved(&Drift::device)) return;
  planned_drift_ = drift_;
  drifted_.costs = drift_.applied_to(learned.costs);
  if (regret(drifted_, schedule()) > accepted_regret_ + kGainToSwitch) {
    steady_.schedule = plan_schedule(drifted_, policy_.kind, drafts_);
    accepted_regret_ = 0;
  }
}

// The hedge alone would hide a schedule's falling behind on the device as it is now.
double Pacer::regret(const CostModel& model, const Schedule& schedule) {
  const auto cost_us = [&](const Schedule& one) {
    return hedged_us(model, one) + model.predict_us(one);
  };
  return cost_us(schedule) / cost_us(plan_schedule(model, policy_.kind, drafts_)) - 1;
}

std::optional<CostModel> Pacer::model() const {
  if (!learned_) return std::nullopt;
  return CostModel{drift_.applied_to(learned_->costs), learned_->kernels};
}

Json Pacer::save() const {
  return Json::object({{"version", kFormatVersion},
                       {"costs", learned_ ? learned_->to_json() : Json()},
                       {"flush_after", schedule()}});
}

void Pacer::restore(const Json& saved) try {
  if (!learns()) return;
  if (saved.at("version") != kFormatVersion) fail("another version saved these costs");
  const CostModel model = CostModel::from_json(saved.at("costs"));
  Schedule schedule;
  for (const double end : saved.at("flush_after").get<std::vector<double>>()) {
    schedule.push_back(static_cast<int>(std::clamp<double>(end, 0, kernels_)));
  }
  if (model.kernels.count() != kernels_ || !is_valid_schedule(schedule, kernels_)) {
    fail("the saved costs are for another plan");
  }
  accepted_regret_ = regret(model, schedule);
  steady_.schedule = schedule;
  learned_ = drifted_ = model;
} catch (const Json::exception& error) {
  fail(error.what());
}

Json Pacer::period() const {
  if (policy_.kind == FlushPolicy::Kind::kFixed) return policy_.period;
  if (schedule().empty()) return {};
  if (policy_.kind == FlushPolicy::Kind::kDoubling) return kLongestDoublingBatch;
  const std::optional<CostModel> current = model();
  const bool even = schedule() == periodic_schedule(kernels_, schedule().front());
  return even || !current ? schedule().front() : best_period(*current);
}

Json Pacer::schedule_report() const {
  return Json::object({{"policy", policy_.name()},
                       {"period", period()},
                       {"flush_after", schedule()},
                       {"settled", settled()}});
}

Json Pacer::costs_report() const {
  const std::optional<CostModel> current = model();
  if (!current) return {};
  std::vector<double> by_period;
  for (int period = 1; period <= kernels_; ++period) {
    by_period.push_back(current->predict_us(periodic_schedule(kernels_, period)));
  }
  Json report = current->to_json();
  report["times_learned"] = lessons_;
  report["last_run_us"] = last_run_us_;
  report["predicted_us"] = current->predict_us(schedule());
  report["predicted_doubling_us"] = current->predict_us(doubling_schedule(kernels_));
  report["predicted_by_period_us"] = by_period;
  return report;
}

}  // namespace clpace
