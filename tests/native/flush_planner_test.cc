#include <doctest/doctest.h>

#include <tuple>

#include "base/error.h"
#include "flush/planner.h"
#include "flush/statistics.h"
#include "flush_virtual_driver.h"

namespace clpace::testing {
namespace {

using doctest::Approx;
using Kind = FlushPolicy::Kind;

VirtualDriver random_driver(unsigned seed) {
  std::mt19937 random(seed);
  const auto up_to = [&](double most) {
    return random() % 5 == 0 ? 0 : std::uniform_real_distribution<double>(0, most)(random);
  };
  // Only a list in braces is evaluated in the same order by every compiler.
  Costs costs =
      std::apply(deferring, std::array{up_to(100), up_to(200), up_to(20), up_to(200), up_to(80)});
  costs.open_batch = up_to(10);
  costs.contention = up_to(1);
  return {costs, random_kernels(1 + static_cast<int>(seed % 11), 60, seed)};
}

CostModel model_of(const VirtualDriver& driver) {
  return {driver.costs, KernelTimes(driver.kernel_us)};
}

Schedule plan_schedule(const CostModel& model, Kind policy) {
  return propose(model, policy).front().schedule;
}

double brute_force_us(const VirtualDriver& driver) {
  double best = driver.latency_us({});
  const auto places = static_cast<unsigned>(driver.kernels() - 1);
  for (unsigned cuts = 1; cuts < 1U << places; ++cuts) {
    Schedule schedule;
    for (unsigned place = 0; place < places; ++place) {
      if ((cuts >> place & 1U) != 0) schedule.push_back(static_cast<int>(place) + 1);
    }
    best = std::min(best, driver.latency_us(schedule));
  }
  return best;
}

TEST_CASE("flush: policies parse and print") {
  for (const char* text : {"adaptive", "period", "never", "doubling", "1", "24"}) {
    CHECK(parse_flush_policy(text).name() == text);
  }
  CHECK(FlushPolicy().name() == "adaptive");
  for (const char* text : {"", "0", "-3", "2.5", "Never", "8 ", "99999999999"}) {
    CHECK_THROWS_WITH_AS(parse_flush_policy(text),
                         doctest::Contains("adaptive, period, never, doubling"), Error);
  }
}

TEST_CASE("flush: fixed schedules leave the last batch to the download") {
  CHECK(periodic_schedule(9, 3) == Schedule{3, 6});
  CHECK(periodic_schedule(10, 3) == Schedule{3, 6, 9});
  CHECK(periodic_schedule(3, 3).empty());
  CHECK(periodic_schedule(0, 1).empty());
  CHECK(doubling_schedule(64) == Schedule{1, 3, 7, 15, 31, 47, 63});
  CHECK(doubling_schedule(1).empty());
}

TEST_CASE("flush: the model follows its equations") {
  const CostModel model{deferring(10, 50, 2, 100, 7), KernelTimes({200, 30, 40})};
  CHECK(model.predict_us({}) == Approx(30 + 3 * 12 + 50 + 100 + 7 + 270 + 20));
  // The first kernel outlasts the host's work on the other two.
  CHECK(model.predict_us({1}) == Approx(30 + 12 + 50 + 100 + 2 * 7 + 270 + 20));
}

TEST_CASE("flush: the model agrees with a kernel-by-kernel simulation") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    VirtualDriver driver = random_driver(seed);
    driver.costs.background_flush = seed % 3 * 90;
    driver.costs.background_per_kernel = seed % 4 * 9;
    const Schedule schedule = periodic_schedule(driver.kernels(), 1 + static_cast<int>(seed % 5));
    CHECK(model_of(driver).predict_us(schedule) == Approx(driver.latency_us(schedule)));
  }
}

TEST_CASE("flush: the optimal schedule equals brute force") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const VirtualDriver driver = random_driver(seed);
    const Schedule schedule = optimal_schedule(model_of(driver), 1e-8);
    REQUIRE(is_valid_schedule(schedule, driver.kernels()));
    CHECK(driver.latency_us(schedule) == Approx(brute_force_us(driver)).epsilon(1e-6));
  }
}

TEST_CASE("flush: hedging and a driver's own thread leave the plan near brute force") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    VirtualDriver driver = random_driver(seed);
    if (seed % 2 == 0) std::swap(driver.costs.flush, driver.costs.background_flush);
    const Schedule schedule = plan_schedule(model_of(driver), Kind::kAdaptive);
    CHECK(driver.latency_us(schedule) <= 1.02 * brute_force_us(driver));
  }
}

TEST_CASE("flush: long plans get a schedule that no period beats") {
  std::vector<Costs> settings = cost_settings();
  settings.push_back(deferring(70, 0, 0));
  for (const Costs& costs : settings) {
    const CostModel model{costs, KernelTimes(random_kernels(2000, 60, 1))};
    const Schedule uneven = plan_schedule(model, Kind::kAdaptive);
    const Schedule even = plan_schedule(model, Kind::kPeriod);
    REQUIRE(is_valid_schedule(uneven, 2000));
    CHECK(even == periodic_schedule(2000, best_period(model)));
    CHECK(hedged_us(model, uneven) <= hedged_us(model, even));
  }
}

TEST_CASE("flush: least squares keeps each unknown within its bounds") {
  LeastSquares<2> system;
  system.add({{1, 1}, 10});
  system.add({{1, -1}, 14});
  CHECK(system.solve({100, 100}) == std::array<double, 2>{12, 0});
  CHECK(system.solve({5, 100}) == std::array<double, 2>{5, 0});
}

}  // namespace
}  // namespace clpace::testing
