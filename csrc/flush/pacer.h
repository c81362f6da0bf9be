#pragma once

#include <array>
#include <memory>
#include <optional>

#include "flush/learner.h"

namespace clpace {

// The outcome of a search.
struct Lesson {
  CostModel model;
  Schedule schedule;
};

// Decides where one repeating sequence of kernels is flushed. Before each run ask for next(), and
// afterwards record() what happened. A learning policy searches in its first runs. Once settled it
// only compares its predictions with the clock, which allocates nothing.
class Pacer {
 public:
  // A learning policy begins with the schedule `first`.
  Pacer(FlushPolicy policy, int kernels, Schedule first = {});

  // Starts from what was learned of these kernels before, to be checked on the first runs. Throws
  // Error, and changes nothing, if it is about other kernels.
  void resume(const Lesson& lesson);
  // After `resume`: is settled at once, and searches again only as a settled pacer would.
  void skip_check() { checked_ = true; }
  // Starts from what was learned of other kernels on this driver.
  void inherit(const Lesson& lesson);

  const Schedule& next() const { return learner_ ? learner_->next() : schedule_; }
  // Whether the next run's trace should say if its first kernel began unflushed.
  bool asks_if_driver_defers() const;
  // Returns whether a search has just ended.
  bool record(const RunTrace& trace);
  // The model is fitted on another thread, and runs teach nothing meanwhile. A caller whose runs
  // take no real time waits here before each.
  void wait_for_fit() const;

  FlushPolicy policy() const { return policy_; }
  int kernels() const { return kernels_; }
  bool learns() const { return policy_.learns() && kernels_ > 1; }
  bool settled() const { return !learns() || (checked_ && !learner_); }
  // The one in use.
  const Schedule& schedule() const { return learner_ ? learner_->in_use() : schedule_; }
  // At the machine's present speed, once there is one.
  std::optional<CostModel> model() const;
  std::optional<Lesson> lesson() const;
  int times_learned() const { return times_learned_; }
  double last_run_us() const { return last_run_us_; }

 private:
  static constexpr size_t kWindow = 7;

  void start_learning();
  void finish_learning();
  void watch(const CostModel& model, const RunTrace& trace);

  FlushPolicy policy_;
  int kernels_;
  Schedule schedule_;
  Prior prior_;
  std::optional<CostModel> model_;
  std::unique_ptr<Learner> learner_;
  bool warm_ = false;  // Past the first run, whose time goes to the driver's lazy set-up.
  bool checked_ = false;
  int times_learned_ = 0;
  double last_run_us_ = 0;

  std::array<HostTimes, kWindow> window_;
  size_t watched_ = 0;
  double slowdown_ = 1;
  double tolerance_;
  int windows_astray_ = 0;
};

}  // namespace clpace
