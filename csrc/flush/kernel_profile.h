#pragma once

#include <optional>
#include <vector>

#include "flush/run.h"

namespace clpace {

// What timing each kernel says about the device. It is only a first guess, which the estimator
// corrects against end-to-end times.
struct KernelProfile {
  std::vector<double> kernel_us;
  double kernel_doubt_us = 0;  // How far all of kernel_us may be off by the same amount.
  // The shortest that the device idled between batches, which is the most a batch can cost. It is
  // the cost itself if the next batch had arrived by then.
  std::optional<double> batch_gap_us;
  bool batches_queued_up = false;
  double start_delay_us = 0;   // From a flush to the first kernel, on an idle device.
  std::optional<bool> defers;  // Where the timestamps show it.
  bool queued_late =
      false;  // Stamped as queued only after the flush, so by a thread of the driver's.
};

// False for missing, constant, coarse, overlapping or impossibly fast or slow timestamps.
bool has_usable_stamps(const RunTrace& trace);

// From runs with KernelTiming::kEvents and usable stamps.
KernelProfile profile_from_events(const std::vector<RunTrace>& traces);

// From runs with KernelTiming::kHostClock and one kernel in each batch.
KernelProfile profile_from_host_clock(const std::vector<RunTrace>& traces);

}  // namespace clpace
