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
      schedule = plan_schedule(model, FlushPolicy::Kind::kAdaptive);
      time_ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count();
    }
    std::printf("enqueue %3.0f µs, flush %3.0f µs: %3zu flushes, median %.1f ms, worst %.1f ms\n",
                costs.enqueue, costs.flush, schedule.size(), median(times_ms),
                quantile(times_ms, 1));
  }
}
