#pragma once

#include <vector>

#include "flush/schedule.h"

// What the host saw of one inference. All times are in microseconds.
namespace clpace {

struct BatchTrace {
  int end = 0;  // Kernels enqueued so far.
  double enqueue_us = 0;
  double flush_us = 0;
};

struct RunTrace {
  double upload_us = 0;
  std::vector<BatchTrace> batches;
  double wait_us = 0;            // For the outputs. It includes the flush of the last batch.
  double copy_us = 0;            // Of the outputs, once they have come.
  bool began_unflushed = false;  // The first kernel was seen to start before any flush.

  Schedule schedule() const {
    Schedule ends;
    for (size_t i = 0; i + 1 < batches.size(); ++i) ends.push_back(batches[i].end);
    return ends;
  }
  double enqueue_us() const { return sum(&BatchTrace::enqueue_us); }
  double flush_us() const { return sum(&BatchTrace::flush_us); }
  // The part that a schedule can change.
  double paced_us() const { return enqueue_us() + flush_us() + wait_us; }
  double total_us() const { return upload_us + paced_us() + copy_us; }

 private:
  double sum(double BatchTrace::* part) const {
    double total = 0;
    for (const BatchTrace& batch : batches) total += batch.*part;
    return total;
  }
};

}  // namespace clpace
