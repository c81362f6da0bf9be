#pragma once

#include <future>
#include <limits>
#include <optional>

#include "flush/estimator.h"
#include "flush/policy.h"
#include "flush/schedule_trial.h"

namespace clpace {

// One search for the best schedule. A survey runs a few schedules, to fit the model. The model then
// proposes challengers, and one takes over only by winning a trial against the schedule in use.
class Learner {
 public:
  Learner(FlushPolicy::Kind policy, int kernels, Schedule in_use, const Prior& prior);

  // The schedule for the next run, whose trace goes to `record`.
  const Schedule& next() const;
  void record(const RunTrace& trace);
  void wait_for_fit() const;

  bool is_starting() const { return traces_.empty(); }
  bool finished() const { return stage_ == Stage::kFinished; }
  const Schedule& in_use() const { return in_use_; }
  // Once the survey is over.
  const std::optional<Estimate>& estimate() const { return estimate_; }

 private:
  enum class Stage { kSurvey, kFit, kTrial, kFinished };
  struct Probe {
    Schedule schedule;
    int runs = 0;
    double least_us = std::numeric_limits<double>::infinity();
  };
  struct Advice {
    Estimate estimate;
    std::optional<Schedule> challenger;
  };

  void continue_survey();
  bool can_probe_denser() const;
  bool choose_probe();
  void continue_trial(ScheduleTrial& trial);
  void start_fit();
  double gain_worth_a_trial() const;
  Advice advise() const;
  void follow(Advice advice);

  FlushPolicy::Kind policy_;
  int kernels_;
  Prior prior_;
  Stage stage_ = Stage::kSurvey;
  Schedule in_use_;
  std::vector<RunTrace> traces_;
  std::optional<Estimate> estimate_;

  std::vector<Probe> probes_ = {{}};  // Each has twice the batches of the one before.
  size_t turn_ = 0;
  bool is_brief_;  // The driver is known, and flushes are not expected to help.
  int passes_;

  std::optional<ScheduleTrial> trial_;
  Schedule challenger_;
  std::vector<Schedule> beaten_;

  // A fit takes as long as a small model's inference, so it has its own thread. That reads the
  // members above, which stay as they are until it ends.
  std::future<Advice> fit_;
};

}  // namespace clpace
