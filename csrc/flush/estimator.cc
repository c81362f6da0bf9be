#include "flush/estimator.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "flush/statistics.h"

namespace clpace {
namespace {

constexpr double kLeastNoise = 0.005;
// In units of surprise.
constexpr double kWeightOfStamps = 4;
constexpr double kDeferringPenalty = 0.5;
constexpr double kBackgroundPenalty = 4;

Costs measure_host(const std::vector<RunTrace>& traces) {
  Samples first_enqueues;
  Samples later_enqueues;
  Samples flushes;
  std::vector<double> uploads;
  for (const RunTrace& trace : traces) {
    uploads.push_back(trace.upload_us);
    int begin = 0;
    for (const BatchTrace& batch : trace.batches) {
      (begin == 0 ? first_enqueues : later_enqueues)[batch.end - begin].push_back(batch.enqueue_us);
      if (&batch != &trace.batches.back()) flushes[batch.end - begin].push_back(batch.flush_us);
      begin = batch.end;
    }
  }
  const std::vector<Line> enqueues = fit_parallel_lines({first_enqueues, later_enqueues});
  const Line flush = fit_parallel_lines({flushes}).front();
  Costs costs;
  costs.upload = median(uploads);
  costs.enqueue = enqueues[1].slope;
  costs.open_batch = enqueues[1].intercept;
  costs.open_run = std::max(0.0, enqueues[0].intercept - costs.open_batch);
  costs.flush = flush.intercept;
  costs.flush_per_kernel = flush.slope;
  return costs;
}

// The least wait for the outputs, less the last kernel and its flush.
double shortest_round_trip(const std::vector<RunTrace>& traces, const Costs& host,
                           double last_kernel_us) {
  double wait_us = std::numeric_limits<double>::infinity();
  for (const RunTrace& trace : traces) wait_us = std::min(wait_us, trace.download_us);
  return std::max(0.0, wait_us - host.flush_us(1) - last_kernel_us);
}

// The negative log of Student's t density. Its heavy tails let a fit ignore an outlier, and let
// the data overrule a bad guess. Fewer degrees of freedom make them heavier.
double surprise(double deviations, double degrees = 3) {
  return (degrees + 1) / 2 * std::log1p(deviations * deviations / degrees);
}

// A cost to be fitted, with what is believed about it beforehand.
struct Unknown {
  double Costs::* cost;
  double guess;
  double doubt;
  double least = 0;
  double most = std::numeric_limits<double>::infinity();
};

struct Fit {
  Costs costs;
  double noise = 0;
  double surprise = std::numeric_limits<double>::infinity();
};

class Fitter {
 public:
  Fitter(const KernelProfile& profile, const std::vector<RunTrace>& traces)
      : kernels_(profile.kernel_us),
        traces_(traces),
        shortest_kernel_us_(*std::min_element(profile.kernel_us.begin(), profile.kernel_us.end())) {
    for (const RunTrace& trace : traces) totals_.push_back(trace.total_us());
    typical_us_ = std::max(1e-3, *std::min_element(totals_.begin(), totals_.end()));
  }

  const KernelTimes& kernels() const { return kernels_; }
  double typical_us() const { return typical_us_; }

  // The most probable costs near `start`, which also holds the known ones.
  Fit fit(const Costs& start, const std::vector<Unknown>& unknowns) const {
    // A point holds each unknown's distance from its guess, in doubts, and then the noise.
    const auto decode = [&](const std::vector<double>& point) {
      Fit fit{start, kLeastNoise + 0.05 * std::exp(point.back()), 0};
      for (size_t i = 0; i < unknowns.size(); ++i) {
        const auto& [cost, guess, doubt, least, most] = unknowns[i];
        fit.costs.*cost = std::clamp(guess + doubt * point[i], least, most);
        fit.surprise += surprise(point[i]);
      }
      fit.costs.kernel_offset =
          std::max(fit.costs.kernel_offset, -fit.costs.kernel_scale * shortest_kernel_us_);
      fit.surprise += misfit(fit.costs, fit.noise);
      return fit;
    };
    const auto objective = [&](const std::vector<double>& point) { return decode(point).surprise; };
    std::vector<double> point(unknowns.size() + 1);
    for (size_t i = 0; i < unknowns.size(); ++i) {
      point[i] = (start.*unknowns[i].cost - unknowns[i].guess) / unknowns[i].doubt;
    }
    return decode(minimize(objective, point).point);
  }

 private:
  double misfit(const Costs& costs, double noise) const {
    // A few runs go to placing the unknowns, and say nothing about the noise.
    constexpr double kSpentRuns = 3;
    double sum = std::max(1.0, static_cast<double>(traces_.size()) - kSpentRuns) * std::log(noise);
    for (size_t i = 0; i < traces_.size(); ++i) {
      // The host's side is replayed as it happened, so the error grows with the wait only.
      const double scale = 0.75 * traces_[i].download_us + 0.25 * typical_us_;
      const double excess_us = totals_[i] - replay_us(costs, kernels_, traces_[i]);
      // A disturbance only ever adds time, so a slow run says less against a fit than a fast one.
      sum += surprise(excess_us / (noise * scale), excess_us > 0 ? 1 : 10);
    }
    return sum;
  }

  KernelTimes kernels_;
  const std::vector<RunTrace>& traces_;
  double shortest_kernel_us_;
  std::vector<double> totals_;
  double typical_us_;
};

}  // namespace

CostModel Estimate::cautious_model() const {
  const Costs& costs = model.costs;
  // From traces of an H100 under a deferring layer, where the noise is 0.05 to 0.1.
  const double share = std::min(10 * noise, 0.75) * costs.contention;
  // However dear a flush is, the driver's own part in it fits within a round trip.
  const double margin_us =
      share * std::min(costs.flush + costs.batch, costs.submit_latency + costs.download);
  CostModel cautious = model;
  cautious.costs.flush += margin_us;
  cautious.costs.batch += margin_us;
  return cautious;
}

Estimate estimate_costs(const KernelProfile& profile, const std::vector<RunTrace>& traces) {
  const Fitter fitter(profile, traces);
  const double typical_us = fitter.typical_us();
  const double per_kernel_us = typical_us / fitter.kernels().count();
  Costs start = measure_host(traces);
  // Timestamps do not see a wait inside the driver, so the host's clock has a say too.
  const double round_trip_us = shortest_round_trip(traces, start, profile.kernel_us.back());
  const double delay_us = std::min(std::max(profile.start_delay_us, round_trip_us), typical_us);
  const double batch_gap_us = profile.batch_gap_us.value_or(delay_us);

  start.download = delay_us / 2;
  std::vector<Unknown> unknowns = {
      {&Costs::kernel_scale, 1, 0.2},
      {&Costs::kernel_offset, 0, profile.kernel_doubt_us, -typical_us},
      {&Costs::download, delay_us / 2, delay_us / 2 + 0.03 * typical_us},
  };
  start.defers = false;
  Fit best = fitter.fit(start, unknowns);

  // Each richer kind of driver has to earn its extra unknowns. A cost that is hidden behind another
  // stage gives the search no slope to follow, so it starts from both sides.
  const auto consider = [&](double penalty, double batch_us, double background_flush_us) {
    start.batch = batch_us;
    start.background_flush = background_flush_us;
    Fit fit = fitter.fit(start, unknowns);
    fit.surprise += penalty;
    if (profile.defers) fit.surprise += *profile.defers ? -kWeightOfStamps : kWeightOfStamps;
    if (fit.surprise < best.surprise) best = fit;
  };
  start.defers = true;
  if (profile.batches_queued_up) {
    unknowns.push_back({&Costs::batch, batch_gap_us, 2 + batch_gap_us / 2});
  } else {
    unknowns.push_back({&Costs::batch, 0, 2 + std::min(batch_gap_us, delay_us) / 2});
  }
  // A driver that queues kernels from a thread of its own shares a lock with the host's enqueues.
  unknowns.push_back(profile.queued_late ? Unknown{&Costs::contention, 0.3, 0.3, 0, 1}
                                         : Unknown{&Costs::contention, 0, 0.15, 0, 1});
  consider(kDeferringPenalty, 0, 0);
  consider(kDeferringPenalty, std::min(batch_gap_us, delay_us), 0);

  const double per_batch_us = best.costs.batch;
  unknowns.push_back({&Costs::background_flush, 0, 2 + delay_us / 2});
  unknowns.push_back({&Costs::background_per_kernel, 0, per_kernel_us / 4});
  consider(kBackgroundPenalty, 0, per_batch_us);
  consider(kBackgroundPenalty, 0, delay_us / 2);
  consider(kBackgroundPenalty, 0, delay_us);

  // Latency delays every schedule alike, so end-to-end times cannot tell it from the download.
  Costs& costs = best.costs;
  const double explained_us = costs.batch + costs.background_flush + costs.background_per_kernel;
  costs.submit_latency = std::clamp(profile.start_delay_us - explained_us, 0.0, costs.download);
  costs.download -= costs.submit_latency;
  return {{costs, fitter.kernels()}, best.noise};
}

}  // namespace clpace
