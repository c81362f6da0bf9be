#include "flush/drift.h"

#include <algorithm>
#include <cmath>

#include "flush/statistics.h"

namespace clpace {
namespace {

// Shares of the latency below which a change is not worth acting on. The device's is the larger,
// because it is inferred and collects everyone's noise.
constexpr double kNoticeableOnHost = 0.01;
constexpr double kNoticeableOnDevice = 0.03;

constexpr double kLargestFactor = 1000;

double factor_between(double predicted_us, double measured_us) {
  constexpr double kClockStepUs = 0.05;
  return (measured_us + kClockStepUs) / (predicted_us + kClockStepUs);
}

// The slowdown of the device at which the model predicts `latency_us`.
double solve_device_factor(const Costs& costs, const KernelTimes& kernels, const Schedule& schedule,
                           double latency_us) {
  double low = 1 / kLargestFactor;
  double high = kLargestFactor;
  while (high > 1.001 * low) {
    const double middle = std::sqrt(low * high);
    const bool slow = predict_us(costs.with_device_scaled(middle), kernels, schedule) > latency_us;
    (slow ? high : low) = middle;
  }
  return low;
}

}  // namespace

Costs Drift::applied_to(const Costs& costs) const {
  Costs drifted = costs.with_device_scaled(device);
  drifted.upload *= upload;
  drifted.enqueue *= enqueue;
  drifted.open_run *= enqueue;
  drifted.open_batch *= enqueue;
  drifted.flush *= flush;
  drifted.flush_per_kernel *= flush;
  return drifted;
}

void Drift::move_towards(const Drift& one, const Drift& other, double share) {
  for (double Drift::* part : {&Drift::upload, &Drift::enqueue, &Drift::flush, &Drift::device}) {
    const auto [low, high] = std::minmax(one.*part, other.*part);
    this->*part += share * (std::clamp(this->*part, low, high) - this->*part);
  }
}

RunWindow::RunWindow() {
  for (std::vector<double>& part : parts_) part.reserve(kCapacity);
}

void RunWindow::add(const RunTrace& trace) {
  parts_[0].push_back(trace.upload_us);
  parts_[1].push_back(trace.enqueue_us());
  parts_[2].push_back(trace.flush_us());
  parts_[3].push_back(trace.total_us());
}

RunWindow::Medians RunWindow::take() {
  const Medians medians{median(parts_[0]), median(parts_[1]), median(parts_[2]), median(parts_[3])};
  for (std::vector<double>& part : parts_) part.clear();
  return medians;
}

DriftReading read_drift(const CostModel& model, const Schedule& schedule,
                        const RunWindow::Medians& measured) {
  DriftReading reading;
  const auto severity = [&](double factor, double change_us, double noticeable) {
    return std::abs(change_us) > noticeable * measured.total_us ? std::max(factor, 1 / factor) : 1;
  };
  const auto host_factor = [&](double predicted_us, double measured_us) {
    const double factor = factor_between(predicted_us, measured_us);
    reading.host_severity = std::max(
        reading.host_severity, severity(factor, measured_us - predicted_us, kNoticeableOnHost));
    return factor;
  };

  const Costs& costs = model.costs;
  const auto flushes = static_cast<double>(schedule.size());
  Drift& drift = reading.drift;
  drift.upload = factor_between(costs.upload, measured.upload_us);
  drift.enqueue = host_factor(
      costs.enqueue_us(0, model.kernels.count()) + flushes * costs.open_batch, measured.enqueue_us);
  if (!schedule.empty()) {
    const double predicted_us = flushes * costs.flush + schedule.back() * costs.flush_per_kernel;
    drift.flush = host_factor(predicted_us, measured.flush_us);
  }

  const Costs on_this_host = drift.applied_to(costs);
  drift.device = solve_device_factor(on_this_host, model.kernels, schedule, measured.total_us);
  // The download hides a flush, so a deferring driver's device factor deserves a look even when the
  // whole moved little.
  const double predicted_us = predict_us(on_this_host, model.kernels, schedule);
  reading.device_severity =
      severity(costs.defers ? drift.device : factor_between(predicted_us, measured.total_us),
               measured.total_us - predicted_us, kNoticeableOnDevice);
  return reading;
}

}  // namespace clpace
