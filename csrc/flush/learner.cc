#include "flush/learner.h"

#include <algorithm>
#include <cmath>

#include "flush/planner.h"

namespace clpace {
namespace {

constexpr int kMostProbedBatches = 32;
constexpr int kMostBatchesInBriefSurvey = 4;
// A probe is not run if it may take longer than this many of the fastest run.
constexpr double kSlowestProbe = 1.55;

// The survey is repeated until its mean is this sure, within these limits.
constexpr double kSurveyError = 0.02;
constexpr size_t kLeastSurveyRuns = 10;
constexpr int kMostPasses = 6;

constexpr size_t kRunsToStartTrials = 60;

double least_us(const std::vector<RunTrace>& traces, const Schedule& schedule) {
  double least = std::numeric_limits<double>::infinity();
  for (const RunTrace& trace : traces) {
    if (trace.schedule() == schedule) least = std::min(least, trace.paced_us());
  }
  return least;
}

}  // namespace

Learner::Learner(FlushPolicy::Kind policy, int kernels, Schedule in_use, const Prior& prior)
    : policy_(policy),
      kernels_(kernels),
      prior_(prior),
      in_use_(std::move(in_use)),
      is_brief_(prior.costs && in_use_.empty()),
      passes_(is_brief_ ? 1 : 2) {}

const Schedule& Learner::next() const {
  if (stage_ == Stage::kSurvey) return probes_[turn_].schedule;
  return trial_ && trial_->is_challengers_turn() ? challenger_ : in_use_;
}

void Learner::record(const RunTrace& trace) {
  if (stage_ == Stage::kFit) {
    if (fit_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) follow(fit_.get());
    return;
  }
  traces_.push_back(trace);
  if (trace.began_unflushed) prior_.defers = false;
  if (trial_) {
    continue_trial(*trial_);
  } else {
    continue_survey();
  }
}

void Learner::continue_survey() {
  Probe& probe = probes_[turn_];
  ++probe.runs;
  probe.least_us = std::min(probe.least_us, traces_.back().paced_us());
  if (can_probe_denser()) {
    const int batches = static_cast<int>(1U << probes_.size());
    probes_.push_back({periodic_schedule(kernels_, (kernels_ + batches - 1) / batches)});
  }
  if (!is_brief_ && probes_.size() * passes_ < kLeastSurveyRuns && !choose_probe()) ++passes_;
  if (!choose_probe()) start_fit();
}

// Doubling the batches costs at most about twice what the last doubling did.
bool Learner::can_probe_denser() const {
  const int batches = static_cast<int>(1U << probes_.size());
  const int most = is_brief_ ? kMostBatchesInBriefSurvey : kMostProbedBatches;
  if (batches > most || batches / 2 >= kernels_) return false;
  if (probes_.size() == 1) return true;
  const double last_us = probes_.back().least_us;
  const double rise_us = std::max(0.0, last_us - probes_[probes_.size() - 2].least_us);
  return std::all_of(probes_.begin(), probes_.end(), [&](const Probe& probe) {
    return last_us + 2 * rise_us <= kSlowestProbe * probe.least_us;
  });
}

// Goes there and back, so that a drifting clock falls on all probes alike. False if none is due.
bool Learner::choose_probe() {
  for (size_t i = 0; i < probes_.size(); ++i) {
    const int runs = probes_[i].runs;
    const int fewest = probes_[turn_].runs;
    if (runs < fewest || (runs == fewest && (runs % 2 == 1 ? i > turn_ : i < turn_))) turn_ = i;
  }
  return probes_[turn_].runs < passes_;
}

void Learner::continue_trial(ScheduleTrial& trial) {
  const ScheduleTrial::Verdict verdict = trial.record(traces_.back().paced_us());
  if (verdict == ScheduleTrial::Verdict::kOpen) return;
  if (verdict == ScheduleTrial::Verdict::kWins) in_use_.swap(challenger_);
  beaten_.push_back(challenger_);
  trial_.reset();
  start_fit();
}

void Learner::start_fit() {
  fit_ = std::async(&Learner::advise, this);
  stage_ = Stage::kFit;
}

void Learner::wait_for_fit() const {
  if (fit_.valid()) fit_.wait();
}

// A driver that starts kernels unasked seldom has anything to gain.
double Learner::gain_worth_a_trial() const { return prior_.defers ? 0.01 : 0.08; }

Learner::Advice Learner::advise() const {
  const Estimate estimate = estimate_costs(traces_, prior_);
  // The model is not trusted far beyond what it has seen.
  size_t most_batches = 0;
  for (const RunTrace& trace : traces_) most_batches = std::max(most_batches, trace.batches.size());
  const auto is_fresh = [&](const Schedule& schedule) {
    return 2 * schedule.size() < 3 * most_batches && schedule != in_use_ &&
           std::count(beaten_.begin(), beaten_.end(), schedule) == 0;
  };
  // After one trial, what ran fastest in the survey goes before the model's next idea.
  const auto faster = [](const Probe& a, const Probe& b) { return a.least_us < b.least_us; };
  const Probe& fastest = *std::min_element(probes_.begin(), probes_.end(), faster);
  if (!beaten_.empty() && is_fresh(fastest.schedule) &&
      fastest.least_us < (1 - gain_worth_a_trial()) * least_us(traces_, in_use_)) {
    return {estimate, fastest.schedule};
  }
  const double to_beat_us = (1 - gain_worth_a_trial()) * hedged_us(estimate.model, in_use_);
  if (traces_.size() < kRunsToStartTrials) {
    for (const Proposal& proposal : propose(estimate.model, policy_)) {
      if (proposal.hedged_us >= to_beat_us) break;
      if (is_fresh(proposal.schedule)) return {estimate, proposal.schedule};
    }
  }
  // Never flushing gets its trial, whatever the model says of it.
  if (is_fresh({})) return {estimate, Schedule()};
  return {estimate, std::nullopt};
}

void Learner::follow(Advice advice) {
  if (!estimate_ && passes_ < kMostPasses &&
      advice.estimate.noise > kSurveyError * std::sqrt(passes_)) {
    ++passes_;
    stage_ = Stage::kSurvey;
    return;
  }
  estimate_ = advice.estimate;
  stage_ = advice.challenger ? Stage::kTrial : Stage::kFinished;
  if (!advice.challenger) return;
  challenger_ = std::move(*advice.challenger);
  trial_.emplace(advice.estimate.noise, challenger_.empty() ? 0 : gain_worth_a_trial() / 2);
}

}  // namespace clpace
