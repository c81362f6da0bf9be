#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "flush/pacer.h"

namespace clpace::testing {

inline std::vector<double> random_kernels(int count, double median_us, unsigned seed) {
  std::mt19937 random(seed);
  std::lognormal_distribution<double> time(std::log(median_us), 0.7);
  std::vector<double> times(count);
  for (double& kernel : times) kernel = time(random);
  return times;
}

// A driver and a device on a virtual clock. It steps through a run kernel by kernel, and shares no
// arithmetic with the model that it tests.
struct VirtualDriver {
  enum class Stamps { kTrue, kMissing, kZero, kCounter, kPerBatch, kWrongUnit, kQueuedLate };

  Costs costs;
  std::vector<double> kernel_us;
  Stamps stamps = Stamps::kTrue;
  double event_overhead_us = 0;  // On the host and on the device, for each profiled kernel.
  double copy_us = 0;  // Of the outputs, after costs.download. Four times as noisy as the rest.
  double clock = 1;    // How many times slower the kernels run.
  double noise = 0;    // Of each step, and of the device's speed over a whole run.
  double stall_chance = 0;  // Of a run in which one kernel takes as long as all together.
  std::mt19937 random{1};   // NOLINT(bugprone-random-generator-seed): tests must repeat.

  int kernels() const { return static_cast<int>(kernel_us.size()); }

  RunTrace run(const RunOrder& order) {
    const double overhead = order.timing == KernelTiming::kEvents ? event_overhead_us : 0;
    const std::vector<double> durations = draw_durations(overhead);
    RunTrace trace;
    std::vector<KernelStamps> truth(kernel_us.size());
    double host = trace.upload_us = jitter(costs.upload);
    double driver = 0;
    double device = 0;
    double download_from = 0;
    const auto execute = [&](int kernel, double ready) {
      truth[kernel].start = std::max(device, ready);
      device = truth[kernel].end = truth[kernel].start + durations[kernel];
    };

    Schedule ends = order.schedule;
    ends.push_back(kernels());
    int begin = 0;
    for (const int end : ends) {
      const double opened = host;
      const auto enqueue = [&](double time) {
        if (costs.defers && device > host) device += costs.contention * time;
        return host += time;
      };
      enqueue(jitter(costs.open_batch + (begin == 0 ? costs.open_run : 0)));
      for (int kernel = begin; kernel < end; ++kernel) {
        truth[kernel].queued = enqueue(jitter(costs.enqueue) + overhead);
        if (!costs.defers) execute(kernel, host + costs.submit_latency);
      }
      const double enqueued = host;
      const bool in_download = end == kernels() && order.timing != KernelTiming::kHostClock;
      if (in_download) host += trace.pause_us = order.pause_us;
      download_from = host;
      host += jitter(costs.flush + costs.flush_per_kernel * (end - begin));
      if (costs.defers) {
        driver = std::max(driver, host) + costs.background_flush +
                 costs.background_per_kernel * (end - begin);
        device = std::max(device, driver + costs.submit_latency) + costs.batch;
        for (int kernel = begin; kernel < end; ++kernel) execute(kernel, 0);
      }
      if (order.timing == KernelTiming::kHostClock) download_from = host = std::max(host, device);
      trace.batches.push_back({end, enqueued - opened, in_download ? 0 : host - enqueued});
      begin = end;
    }
    trace.download_us = std::max(host, device) + jitter(costs.download) - download_from;
    if (copy_us > 0) trace.download_us += trace.copy_us = jitter(copy_us, 4);
    if (order.timing == KernelTiming::kEvents) trace.stamps = reported(truth, ends);
    return trace;
  }

  void drive(Pacer& pacer, int runs) {
    for (int i = 0; i < runs; ++i) pacer.record(run(pacer.order()));
  }

  // Without noise.
  double latency_us(const Schedule& schedule) const {
    VirtualDriver calm = *this;
    calm.noise = calm.stall_chance = 0;
    return calm.run({schedule}).total_us();
  }

  double best_period_us() const {
    double best = latency_us({});
    for (int period = 1; period < kernels(); ++period) {
      best = std::min(best, latency_us(periodic_schedule(kernels(), period)));
    }
    return best;
  }

 private:
  double jitter(double time, double strength = 1) {
    return time * std::exp(strength * noise * std::normal_distribution<double>()(random));
  }

  std::vector<double> draw_durations(double overhead) {
    const double slowdown = jitter(clock);
    std::vector<double> durations;
    double total = 0;
    for (const double time : kernel_us) {
      total += durations.emplace_back(slowdown * jitter(time) + overhead);
    }
    if (std::bernoulli_distribution(stall_chance)(random)) {
      durations[random() % durations.size()] += total;
    }
    return durations;
  }

  std::vector<KernelStamps> reported(std::vector<KernelStamps> truth, const Schedule& ends) const {
    if (stamps == Stamps::kMissing) return {};
    int begin = 0;
    for (const int end : ends) {
      const KernelStamps whole{truth[begin].queued, truth[begin].start, truth[end - 1].end};
      for (; begin < end; ++begin) {
        KernelStamps& one = truth[begin];
        if (stamps == Stamps::kZero) one = {};
        if (stamps == Stamps::kCounter) one = {0, 0.002, 0.003};
        if (stamps == Stamps::kQueuedLate) one.queued = one.start - 1;
        if (stamps == Stamps::kPerBatch) one = whole;
        if (stamps == Stamps::kWrongUnit) one = {one.queued / 52, one.start / 52, one.end / 52};
      }
    }
    return truth;
  }
};

inline Costs deferring(double enqueue, double flush, double flush_per_kernel,
                       double submit_latency = 0, double batch = 0) {
  Costs costs;
  costs.upload = 30;
  costs.download = 20;
  costs.enqueue = enqueue;
  costs.flush = flush;
  costs.flush_per_kernel = flush_per_kernel;
  costs.submit_latency = submit_latency;
  costs.batch = batch;
  return costs;
}

// From host-bound to device-bound, for kernels of about 60 µs.
inline std::vector<Costs> cost_settings() {
  return {deferring(150, 400, 20, 200, 30), deferring(80, 300, 20),
          deferring(40, 150, 10, 150, 40),  deferring(15, 600, 3, 100, 10),
          deferring(15, 60, 3, 250, 100),   deferring(5, 20, 1, 30, 5)};
}

}  // namespace clpace::testing
