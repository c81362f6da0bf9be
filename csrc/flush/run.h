#pragma once

#include <vector>

#include "flush/schedule.h"

// What the flush logic and the dispatcher tell each other. All times are in microseconds.
namespace clpace {

enum class KernelTiming {
  kOff,
  kEvents,     // Read each kernel's profiling timestamps.
  kHostClock,  // Wait for each batch as part of its flush, the last one too.
};

// How to carry out one inference.
struct RunOrder {
  Schedule schedule;
  KernelTiming timing = KernelTiming::kOff;
  double pause_us = 0;  // Idle this long before the download.
};

struct BatchTrace {
  int end = 0;  // Kernels enqueued so far.
  double enqueue_us = 0;
  double flush_us = 0;
};

// On the device's clock.
struct KernelStamps {
  double queued = 0;
  double start = 0;
  double end = 0;
};

// Where the host's time went in one inference.
struct RunTrace {
  double upload_us = 0;
  std::vector<BatchTrace> batches;
  double pause_us = 0;
  double download_us = 0;  // Includes the last flush and the wait for the device.
  double copy_us = 0;  // The part of download_us after that wait, where the host can tell it apart.
  std::vector<KernelStamps> stamps;  // Only for KernelTiming::kEvents, if the driver gave them.

  double enqueue_us() const { return sum(&BatchTrace::enqueue_us); }
  double flush_us() const { return sum(&BatchTrace::flush_us); }
  double total_us() const { return upload_us + enqueue_us() + flush_us() + pause_us + download_us; }

 private:
  double sum(double BatchTrace::* part) const {
    double total = 0;
    for (const BatchTrace& batch : batches) total += batch.*part;
    return total;
  }
};

}  // namespace clpace
