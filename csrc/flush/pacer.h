#pragma once

#include <optional>

#include "base/json.h"
#include "flush/drift.h"
#include "flush/learner.h"
#include "flush/planner.h"
#include "flush/policy.h"
#include "flush/run.h"
#include "flush/spot_check.h"

namespace clpace {

// Decides where one plan flushes. Before each inference ask for order(), and afterwards record()
// what happened. A learning policy studies its first runs, settles on a schedule, and from then on
// only compares its predictions with the clock, which allocates nothing.
class Pacer {
 public:
  Pacer(FlushPolicy policy, int kernels);

  const RunOrder& order() const;

  // Returns whether there is something new to save().
  bool record(const RunTrace& trace);

  Json save() const;
  // Starts from what an earlier process saved, to be checked on the first runs. Throws Error, and
  // changes nothing, if `saved` is of another version or plan.
  void restore(const Json& saved);

  bool settled() const { return !learns() || (learned_ && checked_ && !learner_ && !spot_check_); }
  const Schedule& schedule() const { return steady_.schedule; }

  // The model as it stands after drift, once there is one.
  std::optional<CostModel> model() const;

  Json schedule_report() const;
  Json costs_report() const;

 private:
  bool learns() const { return policy_.learns() && kernels_ > 1; }
  void adopt(const Lesson& lesson);
  void watch(const CostModel& learned, const RunTrace& trace);
  void act_on(const CostModel& learned, const SpotCheck::Verdict& verdict);
  void follow_drift(const CostModel& learned);
  double regret(const CostModel& model, const Schedule& schedule);
  Json period() const;

  FlushPolicy policy_;
  int kernels_;
  Drafts drafts_;
  bool warm_ = false;  // Past the first run, whose time goes to the driver's lazy set-up.
  RunOrder steady_;
  std::optional<Learner> learner_;
  std::optional<SpotCheck> spot_check_;
  int lessons_ = 0;

  std::optional<CostModel> learned_;
  bool checked_ = false;
  double accepted_regret_ = 0;  // Not zero where measurements overruled the model.

  RunWindow window_;
  double last_run_us_ = 0;
  Drift drift_;
  Drift last_reading_;
  Drift planned_drift_;
  CostModel drifted_;  // The learned model under planned_drift_.
  int drifted_windows_ = 0;
  double host_tolerance_;
  double device_tolerance_;
};

}  // namespace clpace
