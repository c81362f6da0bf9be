#pragma once

#include <string>
#include <vector>

#include "flush/run.h"

namespace clpace {

enum class KernelTiming {
  kOff,
  kEvents,     // Read each kernel's profiling timestamps.
  kHostClock,  // Wait for the upload, and for each kernel as part of its flush.
};

// On the device's clock, in microseconds.
struct KernelStamps {
  double queued = 0;
  double start = 0;
  double end = 0;
};

// The traces of a plan's inferences, kept for the profiler.
class TraceLog {
 public:
  struct Run {
    double start_us;  // On the monotonic clock, which Python can read too.
    RunTrace trace;
    std::vector<KernelStamps> stamps;  // Empty unless they were asked for and are plausible.
  };

  // `detail` is "host" (the clock around each call to the driver), "events" (also each kernel's
  // timestamps) or "steps" (wait for the upload, and for each kernel).
  explicit TraceLog(const std::string& detail);

  KernelTiming timing() const { return timing_; }
  void add(Run run);
  const std::vector<Run>& runs() const { return runs_; }

 private:
  KernelTiming timing_ = KernelTiming::kOff;
  std::vector<Run> runs_;
};

}  // namespace clpace
