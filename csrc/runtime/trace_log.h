#pragma once

#include <string>
#include <vector>

#include "flush/run.h"

namespace clpace {

// The traces of a plan's inferences, kept for the profiler.
class TraceLog {
 public:
  struct Run {
    double start_us;
    RunTrace trace;
  };

  // `detail` is "host" (the clock around each call to the driver), "events" (also each kernel's
  // timestamps) or "steps" (wait for the upload, and for each kernel).
  explicit TraceLog(const std::string& detail);

  // How to run in place of the pacer's order, whose schedule is `usual`.
  RunOrder order(const Schedule& usual, int kernels) const;
  // `start_us` is on the monotonic clock, which Python can read too.
  void add(double start_us, const RunTrace& trace) { runs_.push_back({start_us, trace}); }
  const std::vector<Run>& runs() const { return runs_; }

 private:
  KernelTiming timing_ = KernelTiming::kOff;
  std::vector<Run> runs_;
};

}  // namespace clpace
