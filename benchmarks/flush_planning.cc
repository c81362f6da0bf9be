// Times the planning of flushes for 2,000 kernels, which is to take under 50 ms.
#include <chrono>
#include <cstdio>

#include "flush/planner.h"
#include "flush/statistics.h"
#include "flush_virtual_driver.h"

int main() {
  using namespace clpace;
  using Clock = std::chrono::steady_clock;
  std::vector<Costs> settings = testing::cost_settings();
  // The hardest case: host and device are matched, and flushes are all but free.
  settings.push_back(testing::deferring(70, 1, 0));

  for (const Costs& costs : settings) {
    const CostModel model{costs, KernelTimes(testing::random_kernels(2000, 60, 1))};
    Schedule schedule;
    std::vector<double> times_ms(21);
    for (double& time_ms : times_ms) {
      const Clock::time_point start = Clock::now();
      schedule = propose(model, FlushPolicy::Kind::kAdaptive).front().schedule;
      time_ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    }
    const double median_ms = median(times_ms);
    std::printf("enqueue %3.0f µs, flush %3.0f µs: %3zu flushes, median %.1f ms, worst %.1f ms\n",
                costs.enqueue, costs.flush, schedule.size(), median_ms, times_ms.back());
  }
}
