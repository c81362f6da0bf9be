#pragma once

#include <vector>

namespace clpace {

// Compares a challenger with the holder in alternating runs, until the difference is clear.
class ScheduleTrial {
 public:
  enum class Verdict { kOpen, kWins, kLoses };

  // `noise` is how far one run is expected to stray, and `margin` what the challenger must save.
  // Both are shares of a run's time.
  ScheduleTrial(double noise, double margin) : noise_(noise), margin_(margin) {}

  // The order is ABBA, so that neither a drifting clock nor the run before favours one side.
  bool is_challengers_turn() const { return (runs_ + runs_ / 2) % 2 == 0; }
  Verdict record(double time_us);

  // The share of the holder's time that the challenger saves, and its standard error.
  double gain() const { return gain_; }
  double error() const { return error_; }

 private:
  double noise_;
  double margin_;
  int runs_ = 0;
  double previous_us_ = 0;
  std::vector<double> gains_;
  double gain_ = 0;
  double error_ = 0;
};

}  // namespace clpace
