#include "flush/estimator.h"

#include <functional>
#include <limits>
#include <map>
#include <utility>

#include "flush/statistics.h"

namespace clpace {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kClockTickUs = 0.05;
constexpr double kUsualNoise = 0.03;

// A disturbance only ever adds time, so a slow run says less against a fit than a fast one. These
// are the weight and the cost of a miss under Student's t distribution.
double freedom(double excess) { return excess > 0 ? 2 : 8; }
double weight_of(double excess) { return 1 / (1 + excess * excess / freedom(excess)); }
double cost_of(double excess) { return -freedom(excess) * std::log(weight_of(excess)); }

template <typename Part>
double median_of(const std::vector<RunTrace>& traces, Part part) {
  std::vector<double> values;
  values.reserve(traces.size());
  for (const RunTrace& trace : traces) values.push_back(std::invoke(part, trace));
  return median(values);
}

// How far one run's time strays, as a share: read from runs with the same flushes, and no model.
double noise_of(const std::vector<RunTrace>& traces) {
  std::map<Schedule, std::vector<double>> logarithms;
  std::vector<double> differences;
  for (const RunTrace& trace : traces) {
    const double logarithm = std::log(kClockTickUs + trace.paced_us());
    std::vector<double>& others = logarithms[trace.schedule()];
    for (const double other : others) differences.push_back(logarithm - other);
    others.push_back(logarithm);
  }
  return differences.empty() ? kUsualNoise : robust_deviation(differences, 0) / std::sqrt(2);
}

// Fits times that the host measured directly. What the terms cannot tell apart goes to the first.
template <size_t kUnknowns>
std::array<double, kUnknowns> fit_times(std::vector<Equation<kUnknowns>> times) {
  constexpr double kJitter = 0.1;
  std::array<double, kUnknowns> bounds;
  bounds.fill(kUnbounded);
  std::array<double, kUnknowns> solution = {};
  for (int round = 0; round < 4; ++round) {
    LeastSquares<kUnknowns> system;
    for (Equation<kUnknowns>& time : times) {
      time.deviation = kClockTickUs + kJitter * time.value;
      system.add(time, round == 0 ? 1 : weight_of(time.excess(solution)));
    }
    for (size_t i = 0; i < kUnknowns; ++i) {
      Equation<kUnknowns> small{{}, 0, (i == 0 ? 1e4 : 3) * (1 + times.front().value)};
      small.terms[i] = 1;
      system.add(small);
    }
    solution = system.solve(bounds);
  }
  return solution;
}

Costs fit_host(const std::vector<RunTrace>& traces) {
  std::vector<Equation<3>> enqueues;
  std::vector<Equation<2>> flushes;
  for (const RunTrace& trace : traces) {
    // A few batches of each run say enough.
    const size_t step = 1 + trace.batches.size() / 4;
    for (size_t i = 0; i < trace.batches.size(); i += step) {
      const BatchTrace& batch = trace.batches[i];
      const double size = batch.end - (i == 0 ? 0 : trace.batches[i - 1].end);
      enqueues.push_back({{size, 1, i == 0 ? 1.0 : 0.0}, batch.enqueue_us});
      if (i + 1 < trace.batches.size()) flushes.push_back({{1, size}, batch.flush_us});
    }
  }
  if (flushes.empty()) flushes.push_back({{1, 1}});
  const auto [enqueue, open_batch, open_run] = fit_times(std::move(enqueues));
  const auto [flush, flush_per_kernel] = fit_times(std::move(flushes));
  return {median_of(traces, &RunTrace::upload_us) + open_run, enqueue, open_batch, flush,
          flush_per_kernel};
}

// The host sees the rest only through its wait for the outputs. That wait ends a path which leaves
// the host at one batch's flush, and follows the driver and the device from there. Along a path the
// latency is linear in the costs, so the fit alternates between finding each run's longest path and
// solving.
class DeviceFit {
 public:
  DeviceFit(const std::vector<RunTrace>& traces, const Costs& host, const Prior& prior,
            double noise)
      : traces_(traces),
        host_(host),
        noise_(std::max(noise, kUsualNoise)),
        kernels_(traces.front().batches.back().end) {
    for (size_t i = 0; i <= kStretches; ++i) {
      edges_[i] = static_cast<int>(std::lround(kEdges[i] * kernels_));
    }
    std::vector<double> waits;
    for (const RunTrace& trace : traces) {
      if (trace.batches.size() == 1) waits.push_back(trace.wait_us);
    }
    const double wait_us = median(waits);
    device_us_ = kClockTickUs + std::max(wait_us - host.flush_us(kernels_), 0.05 * wait_us);
    host_.defers = prior.defers;
    add_expectations(prior);
  }

  CostModel solve() const {
    // A cost that is hidden behind the host gives the fit no slope, so it starts from both sides.
    Solution best = descend(kBatch, 0);
    for (const size_t hidden : {kBackground, kBatch, kContention}) {
      const Solution other = descend(hidden, hidden == kContention ? 1 : 0.3 * device_us_);
      if (other.cost < best.cost) best = other;
    }
    Costs costs = host_;
    costs.background_flush = best.unknowns[kBackground];
    costs.background_per_kernel = best.unknowns[kBackgroundPerKernel];
    costs.batch = best.unknowns[kBatch];
    costs.download = best.unknowns[kDownload];
    costs.contention = best.unknowns[kContention];
    std::vector<double> times;
    for (size_t i = 0; i < kStretches; ++i) times.resize(edges_[i + 1], best.unknowns[i]);
    return {costs, KernelTimes(times)};
  }

 private:
  // Kernels are timed in stretches. The first and the last matter most, so those are short.
  static constexpr std::array<double, 9> kEdges = {0, 0.04, 0.125, 0.29, 0.5, 0.71, 0.875, 0.96, 1};
  static constexpr size_t kStretches = kEdges.size() - 1;
  // The unknowns: a kernel's time in each stretch, and then these.
  enum : size_t {
    kBackground = kStretches,
    kBackgroundPerKernel,
    kBatch,
    kDownload,
    kContention,
    kUnknowns
  };
  static constexpr int kRounds = 6;
  using Vector = std::array<double, kUnknowns>;

  struct Solution {
    Vector unknowns = {};
    double cost = kUnbounded;
  };

  void expect(size_t unknown, double value, double deviation) {
    expectations_.push_back({{}, value, kClockTickUs * 1e-3 + deviation});
    expectations_.back().terms[unknown] = 1;
  }

  // Where the runs say nothing of a cost, these decide. They lean towards flushes being of use,
  // since a trial catches that mistake and nothing catches the other.
  void add_expectations(const Prior& prior) {
    const double kernel_us = device_us_ / kernels_;
    for (size_t i = 0; i < kStretches; ++i) {
      // A stretch is like the rest, the more so the more kernels it has.
      const double size = std::clamp(edges_[i + 1] - edges_[i], 1, 8);
      expect(i, 0, 0.8 * kernel_us / std::sqrt(size));
      for (size_t j = 0; j < kStretches; ++j) {
        expectations_.back().terms[j] -= static_cast<double>(edges_[j + 1] - edges_[j]) / kernels_;
      }
    }
    expect(0, kernel_us, 10 * kernel_us);

    const Costs known = prior.costs.value_or(Costs());
    const auto expect_per_batch = [&](size_t unknown, double time_us, double share_if_unknown) {
      const double share = prior.costs ? 0.01 : share_if_unknown;
      expect(unknown, time_us, 0.3 * time_us + share * device_us_);
    };
    expect_per_batch(kBackground, known.background_flush, 0.1);
    expect_per_batch(kBatch, known.batch, 0.2);
    expect(kBackgroundPerKernel, known.background_per_kernel,
           0.3 * known.background_per_kernel + 0.15 * kernel_us);
    expect(kDownload, std::min(known.download, device_us_), 0.3 * device_us_);
    expect(kContention, known.contention, prior.costs ? 0.2 : 0.4);
    if (!prior.defers) expect(kContention, 1, 0.05);
  }

  // How a stage came to be busy until its present time.
  struct Path {
    Vector terms = {};
    double left_host_us = 0;
    double end_us = -kUnbounded;
  };

  Equation<kUnknowns> longest_path(const RunTrace& trace, const Vector& unknowns) const {
    const auto extend = [&](Path& path, size_t unknown, double times) {
      path.terms[unknown] += times;
      path.end_us += times * unknowns[unknown];
    };
    double host_us = 0;
    Path driver;
    Path device;
    int kernel = 0;
    size_t stretch = 0;
    for (const BatchTrace& batch : trace.batches) {
      const bool last = batch.end == kernels_;
      host_us += batch.enqueue_us + (last ? host_.flush_us(batch.end - kernel) : batch.flush_us);
      if (host_us > driver.end_us) driver = {{}, host_us, host_us};
      extend(driver, kBackground, 1);
      extend(driver, kBackgroundPerKernel, batch.end - kernel);
      extend(device, kContention, batch.enqueue_us);
      if (driver.end_us > device.end_us) device = driver;
      extend(device, kBatch, 1);
      while (kernel < batch.end) {
        while (edges_[stretch + 1] <= kernel) ++stretch;
        const int end = std::min(batch.end, edges_[stretch + 1]);
        extend(device, stretch, end - std::exchange(kernel, end));
      }
    }
    extend(device, kDownload, 1);
    // The host's side is taken as it happened, so it adds little to the error.
    const double uncertain_us = 0.25 * trace.paced_us() + 0.75 * trace.wait_us;
    return {device.terms, trace.paced_us() - device.left_host_us,
            kClockTickUs + noise_ * uncertain_us};
  }

  Solution descend(size_t unknown, double first_guess) const {
    Vector unknowns = {};
    std::fill_n(unknowns.begin(), kStretches, 0.9 * device_us_ / kernels_);
    unknowns[unknown] = first_guess;
    Vector bounds;
    bounds.fill(kUnbounded);
    bounds[kContention] = 1;

    Solution best;
    for (int round = 0; round < kRounds; ++round) {
      LeastSquares<kUnknowns> system;
      double cost = 0;
      for (const Equation<kUnknowns>& expectation : expectations_) {
        system.add(expectation);
        cost += std::pow(expectation.excess(unknowns), 2);
      }
      for (const RunTrace& trace : traces_) {
        const Equation<kUnknowns> path = longest_path(trace, unknowns);
        const double excess = path.excess(unknowns);
        system.add(path, round == 0 ? 1 : weight_of(excess));
        cost += cost_of(excess);
      }
      if (cost < best.cost) best = {unknowns, cost};
      unknowns = system.solve(bounds);
    }
    return best;
  }

  const std::vector<RunTrace>& traces_;
  Costs host_;
  double noise_;
  int kernels_;
  std::array<int, kStretches + 1> edges_ = {};
  double device_us_ = 0;  // All that follows the flush, in a run that has only one.
  std::vector<Equation<kUnknowns>> expectations_;
};

}  // namespace

Estimate estimate_costs(const std::vector<RunTrace>& traces, const Prior& prior) {
  const double noise = noise_of(traces);
  const CostModel fitted = DeviceFit(traces, fit_host(traces), prior, noise).solve();
  // The fit leans towards fast runs, which show the costs best. A user meets the median one.
  CostModel model = fitted.scaled(median_of(traces, [&](const RunTrace& trace) {
    return (trace.upload_us + trace.paced_us()) /
           (kClockTickUs + fitted.predict_us(trace.schedule()));
  }));
  model.copy_us = median_of(traces, &RunTrace::copy_us);
  return {model, noise};
}

}  // namespace clpace
