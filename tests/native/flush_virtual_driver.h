#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "flush/pacer.h"

namespace clpace::testing {

constexpr int kMostRunsToSettle = 120;

inline std::vector<double> random_kernels(int count, double median_us, unsigned seed) {
  std::mt19937 random(seed);
  std::lognormal_distribution<double> time(std::log(median_us), 0.7);
  std::vector<double> times(count);
  for (double& kernel : times) kernel = time(random);
  return times;
}

// A driver and a device on a virtual clock. It steps through a run kernel by kernel, and shares no
// code with the model that it tests.
struct VirtualDriver {
  Costs costs;
  std::vector<double> kernel_us;
  bool defers = true;
  bool tells_status = true;  // Of a kernel that has begun.
  double open_run_us = 0;
  double copy_us = 0;  // Of the outputs, after costs.download. Four times as noisy as the rest.
  double clock = 1;    // How many times slower the kernels run.
  double noise = 0;    // Of each step, and of the device's speed over a whole run.
  double stall_chance = 0;  // Of a run in which one kernel takes as long as all together.
  std::mt19937 random{1};   // NOLINT(bugprone-random-generator-seed): tests must repeat.

  int kernels() const { return static_cast<int>(kernel_us.size()); }

  RunTrace run(Schedule ends) {
    const std::vector<double> durations = draw_durations();
    RunTrace trace;
    double host = trace.upload_us = jitter(costs.upload);
    double background = 0;
    double device = 0;
    double enqueued = 0;
    ends.push_back(kernels());
    int begin = 0;
    for (const int end : ends) {
      const double opened = host;
      const auto enqueue = [&](double time) {
        if (defers && device > 0) device += costs.contention * time;
        host += time;
      };
      enqueue(jitter(costs.open_batch + (begin == 0 ? open_run_us : 0)));
      for (int kernel = begin; kernel < end; ++kernel) {
        enqueue(jitter(costs.enqueue));
        if (!defers) device = std::max(device, host) + durations[kernel];
      }
      enqueued = host;
      host += jitter(costs.flush + costs.flush_per_kernel * (end - begin));
      background = std::max(background, host) +
                   jitter(costs.background_flush + costs.background_per_kernel * (end - begin));
      if (defers) {
        device = std::max(device, background) + costs.batch;
        for (int kernel = begin; kernel < end; ++kernel) device += durations[kernel];
      }
      trace.batches.push_back({end, enqueued - opened, end == kernels() ? 0 : host - enqueued});
      begin = end;
    }
    trace.wait_us = std::max(host, device) + jitter(costs.download) - enqueued;
    trace.copy_us = jitter(copy_us, 4);
    return trace;
  }

  RunTrace step(Pacer& pacer) {
    pacer.wait_for_fit();
    RunTrace trace = run(pacer.next());
    trace.began_unflushed = !defers && tells_status && pacer.asks_if_driver_defers();
    pacer.record(trace);
    return trace;
  }

  void drive(Pacer& pacer, int runs) {
    for (int i = 0; i < runs; ++i) step(pacer);
  }

  // Without noise.
  double latency_us(const Schedule& schedule) const {
    VirtualDriver calm = *this;
    calm.noise = calm.stall_chance = 0;
    return calm.run(schedule).total_us();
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

  std::vector<double> draw_durations() {
    const double slowdown = jitter(clock);
    std::vector<double> durations;
    double total = 0;
    for (const double time : kernel_us) total += durations.emplace_back(slowdown * jitter(time));
    if (std::bernoulli_distribution(stall_chance)(random)) {
      durations[random() % durations.size()] += total;
    }
    return durations;
  }
};

inline Costs deferring(double enqueue, double flush, double flush_per_kernel, double latency = 0,
                       double batch = 0) {
  Costs costs;
  costs.upload = 30;
  costs.download = 20 + latency;
  costs.enqueue = enqueue;
  costs.flush = flush;
  costs.flush_per_kernel = flush_per_kernel;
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
