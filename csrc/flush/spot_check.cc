#include "flush/spot_check.h"

#include <algorithm>
#include <cmath>

namespace clpace {
namespace {

constexpr size_t kRunsEach = 3;
constexpr double kLargestError = 0.06;

// As few batches as can be against several, and the reverse.
Schedule unlike(const Schedule& usual, int kernels) {
  return usual.size() >= 2 ? Schedule() : periodic_schedule(kernels, std::max(1, kernels / 5));
}

}  // namespace

SpotCheck::SpotCheck(const Schedule& usual, int kernels)
    : usual_{{usual}}, rival_{{unlike(usual, kernels)}} {}

std::optional<SpotCheck::Verdict> SpotCheck::record(const CostModel& model, const RunTrace& trace) {
  (is_rivals_turn() ? rival_ : usual_).runs.add(trace);
  if (usual_.runs.size() < kRunsEach) return std::nullopt;

  const DriftReading reading = read_drift(model, usual_.order.schedule, usual_.runs.take());
  const double predicted_us =
      predict_us(reading.drift.applied_to(model.costs), model.kernels, rival_.order.schedule);
  const double measured_us = rival_.runs.take().total_us;
  return Verdict{reading, std::abs(predicted_us - measured_us) <= kLargestError * measured_us};
}

}  // namespace clpace
