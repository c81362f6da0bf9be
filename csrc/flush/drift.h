#pragma once

#include <array>
#include <vector>

#include "flush/cost_model.h"
#include "flush/run.h"

namespace clpace {

// How many times slower than its model each part of an inference is running.
struct Drift {
  double upload = 1;
  double enqueue = 1;
  double flush = 1;
  double device = 1;

  Costs applied_to(const Costs& costs) const;
  // Moves part of the way that two readings agree on, so that a single odd one moves nothing.
  void move_towards(const Drift& one, const Drift& other, double share);
};

// The medians of a few consecutive runs of one schedule. Allocates only when it is constructed.
class RunWindow {
 public:
  static constexpr size_t kCapacity = 8;

  struct Medians {
    double upload_us = 0;
    double enqueue_us = 0;
    double flush_us = 0;
    double total_us = 0;
  };

  RunWindow();

  size_t size() const { return parts_[0].size(); }
  void add(const RunTrace& trace);
  Medians take();  // Empties the window.

 private:
  std::array<std::vector<double>, 4> parts_;
};

struct DriftReading {
  Drift drift;
  // The largest factors, up or down, among the parts that moved the latency noticeably.
  double host_severity = 1;
  double device_severity = 1;
};

DriftReading read_drift(const CostModel& model, const Schedule& schedule,
                        const RunWindow::Medians& measured);

}  // namespace clpace
