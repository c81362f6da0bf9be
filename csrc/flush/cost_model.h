#pragma once

#include <vector>

#include "base/json.h"
#include "flush/run.h"
#include "flush/schedule.h"

namespace clpace {

// The kernels' times as profiled, summed over any range in constant time.
class KernelTimes {
 public:
  KernelTimes() = default;
  explicit KernelTimes(const std::vector<double>& times_us);

  int count() const { return static_cast<int>(elapsed_.size()) - 1; }
  double sum(int begin, int end) const { return elapsed_[end] - elapsed_[begin]; }

 private:
  std::vector<double> elapsed_ = {0};
};

// What a driver charges, in microseconds. docs/flush-model.md has the equations.
struct Costs {
  // Whether kernels wait for a flush. If not, each one starts when it is enqueued.
  bool defers = true;

  // On the calling thread.
  double upload = 0;
  double enqueue = 0;
  double open_run = 0;    // The extra cost of the first enqueue after the upload,
  double open_batch = 0;  // and of the first in every batch.
  double flush = 0;
  double flush_per_kernel = 0;

  // On a thread of the driver's own, between the flush call and the device.
  double background_flush = 0;
  double background_per_kernel = 0;

  double submit_latency = 0;
  double batch = 0;
  double download = 0;

  // The share of the host's enqueuing time that earlier batches lose, as they compete with it for a
  // lock in the driver, a core or memory. From 0 to 1.
  double contention = 0;

  // Profiling distorts kernel times. Without it one takes `scale * profiled + offset`.
  double kernel_scale = 1;
  double kernel_offset = 0;

  // The same costs with everything beyond the calling thread `factor` times as slow.
  Costs with_device_scaled(double factor) const;

  double device_us(const KernelTimes& kernels, int begin, int end) const {
    return kernel_scale * kernels.sum(begin, end) + kernel_offset * (end - begin);
  }
  double enqueue_us(int begin, int end) const {
    return (begin == 0 ? open_run : 0) + open_batch + enqueue * (end - begin);
  }
  double flush_us(int kernels) const { return flush + flush_per_kernel * kernels; }
};

// The latency of an inference that follows `schedule`.
double predict_us(const Costs& costs, const KernelTimes& kernels, const Schedule& schedule);

// The latency of a past inference, taking the host's side from its trace.
double replay_us(const Costs& costs, const KernelTimes& kernels, const RunTrace& trace);

struct CostModel {
  Costs costs;
  KernelTimes kernels;

  double predict_us(const Schedule& schedule) const {
    return clpace::predict_us(costs, kernels, schedule);
  }

  Json to_json() const;
  // Throws if a cost is missing or out of range.
  static CostModel from_json(const Json& json);
};

}  // namespace clpace
