#pragma once

#include <chrono>
#include <utility>

namespace clpace {

using Microseconds = std::chrono::duration<double, std::micro>;

class Stopwatch {
 public:
  // On the monotonic clock, which Python can read too.
  double lap_start_us() const { return Microseconds(lap_start_.time_since_epoch()).count(); }

  // Ends a lap, and starts the next.
  double lap_us() {
    const Clock::time_point start = std::exchange(lap_start_, Clock::now());
    return Microseconds(lap_start_ - start).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point lap_start_ = Clock::now();
};

}  // namespace clpace
