#include "flush/schedule_trial.h"

#include <utility>

#include "flush/statistics.h"

namespace clpace {
namespace {

constexpr size_t kLeastPairs = 3;
constexpr size_t kMostPairs = 12;
// In standard errors. A wrong loss costs less than a wrong win, so it needs less proof.
constexpr double kProofOfAWin = 2;
constexpr double kProofOfALoss = 1.5;

}  // namespace

ScheduleTrial::Verdict ScheduleTrial::record(double time_us) {
  const bool challenger = is_challengers_turn();
  time_us = std::max(time_us, 1e-3);
  const double ratio = time_us / std::exchange(previous_us_, time_us);
  if (++runs_ % 2 == 1) return Verdict::kOpen;
  gains_.push_back((challenger ? -1 : 1) * std::log(ratio));
  if (gains_.size() < kLeastPairs) return Verdict::kOpen;

  // A few pairs say little about their own spread, so the expected noise counts as a few more.
  const auto pairs = static_cast<double>(gains_.size());
  const double centre = median(gains_);
  const double seen = robust_deviation(gains_, centre);
  const double spread = std::sqrt((pairs * seen * seen + 4 * 2 * noise_ * noise_) / (pairs + 4));
  double sum = 0;
  for (const double gain : gains_)
    sum += std::clamp(gain, centre - 2 * spread, centre + 2 * spread);
  gain_ = -std::expm1(-sum / pairs);
  error_ = spread / std::sqrt(pairs);

  if (gains_.size() > kLeastPairs && gain_ > std::max(margin_, kProofOfAWin * error_))
    return Verdict::kWins;
  if (gain_ < margin_ - kProofOfALoss * error_) return Verdict::kLoses;
  if (gains_.size() < kMostPairs) return Verdict::kOpen;
  return gain_ > margin_ ? Verdict::kWins : Verdict::kLoses;
}

}  // namespace clpace
