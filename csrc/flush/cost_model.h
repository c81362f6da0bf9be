#pragma once

#include <vector>

#include "flush/schedule.h"

namespace clpace {

// What a driver charges, in microseconds. docs/flush-model.md has the equations.
struct Costs {
  // On the calling thread.
  double upload = 0;
  double enqueue = 0;
  double open_batch = 0;  // The extra cost of the first enqueue in a batch.
  double flush = 0;
  double flush_per_kernel = 0;

  // On a thread of the driver's that works beside the device. One that waits for the device between
  // batches is part of the device.
  double background_flush = 0;
  double background_per_kernel = 0;

  double batch = 0;
  double download = 0;

  // The share of the host's enqueuing time that earlier batches lose, from 0 to 1. They may compete
  // with it for a lock or a core. If kernels start without a flush, a flush wins none of that time,
  // which is a contention of 1.
  double contention = 0;
  // False once a kernel has been seen to start without a flush. It is not in the equations.
  bool defers = true;

  double enqueue_us(int kernels) const { return open_batch + enqueue * kernels; }
  double flush_us(int kernels) const { return flush + flush_per_kernel * kernels; }
};

// The device's time for each kernel, summed over any range in constant time.
class KernelTimes {
 public:
  KernelTimes() = default;
  explicit KernelTimes(const std::vector<double>& times_us);

  int count() const { return static_cast<int>(elapsed_.size()) - 1; }
  double sum(int begin, int end) const { return elapsed_[end] - elapsed_[begin]; }
  double mean() const { return elapsed_.back() / count(); }
  KernelTimes scaled(double factor) const;

 private:
  std::vector<double> elapsed_ = {0};
};

// How the host spends the time between the upload and the outputs.
struct HostTimes {
  double enqueue = 0;
  double flush = 0;
  double wait = 0;

  double sum() const { return enqueue + flush + wait; }
};

struct CostModel {
  Costs costs;
  KernelTimes kernels;
  double copy_us = 0;  // Of the outputs.

  HostTimes predict(const Schedule& schedule) const;
  double predict_us(const Schedule& schedule) const {
    return costs.upload + predict(schedule).sum() + copy_us;
  }
  // The same on a machine that takes `factor` times as long for everything.
  CostModel scaled(double factor) const;
};

}  // namespace clpace
