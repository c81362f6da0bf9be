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

  const RunWindow::Medians usual = usual_.runs.take();
  const RunWindow::Medians rival = rival_.runs.take();
  const auto worst_error = [&](const DriftReading& reading) {
    const Costs costs = reading.drift.applied_to(model.costs);
    const auto error = [&](const Side& side, double measured_us) {
      return std::abs(predict_us(costs, model.kernels, side.order.schedule) / measured_us - 1);
    };
    return std::max(error(usual_, usual.total_us), error(rival_, rival.total_us));
  };

  // Where the host hides the device, only the rival reads its speed well.
  const DriftReading by_usual = read_drift(model, usual_.order.schedule, usual);
  DriftReading by_rival = read_drift(model, rival_.order.schedule, rival);
  by_rival.drift = {by_usual.drift.upload, by_usual.drift.enqueue, by_usual.drift.flush,
                    by_rival.drift.device};
  const DriftReading& best = worst_error(by_rival) < worst_error(by_usual) ? by_rival : by_usual;
  return Verdict{best, worst_error(best) <= kLargestError};
}

}  // namespace clpace
