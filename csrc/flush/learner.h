#pragma once

#include <optional>
#include <vector>

#include "flush/estimator.h"
#include "flush/kernel_profile.h"
#include "flush/policy.h"
#include "flush/run.h"

namespace clpace {

struct Lesson {
  CostModel model;
  Schedule schedule;
};

// One series of experiments on the user's own inferences. It times the kernels, runs schedules
// that each expose some of the costs, and then tries out the ones the model likes best.
class Learner {
 public:
  static constexpr int kRuns = 18;

  // Needs two kernels or more, and takes `runs` inferences: kRuns or a few less.
  Learner(FlushPolicy::Kind policy, int kernels, int runs);

  const RunOrder& order() const { return order_; }

  // Takes the run that followed order(). Gives the result after the last one.
  std::optional<Lesson> record(const RunTrace& trace);

 private:
  void record_profile(const RunTrace& trace);
  std::optional<RunOrder> next_probe() const;
  Schedule next_finalist();
  double expected_us(const Schedule& schedule) const;
  Lesson conclude();

  FlushPolicy::Kind policy_;
  int kernels_;
  int runs_;
  int recorded_ = 0;
  RunOrder order_;
  std::vector<RunTrace> profiled_;
  KernelProfile profile_;
  std::vector<RunOrder> orders_;  // Of traces_.
  std::vector<RunTrace> traces_;
  std::vector<double>
      copies_us_;  // Taken out of traces_, where large outputs would drown the wait.
  std::vector<Schedule> finalists_;
  Estimate estimate_;
};

}  // namespace clpace
