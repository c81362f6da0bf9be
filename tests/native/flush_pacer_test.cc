#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "flush_virtual_driver.h"

namespace clpace::testing {
namespace {

using doctest::Approx;
using Stamps = VirtualDriver::Stamps;

constexpr int kKernels = 48;
constexpr int kColdRuns = 20;
constexpr int kRunsAfterChange = 50;

VirtualDriver noisy_driver(const Costs& costs, unsigned seed = 1, double kernel_us = 60) {
  VirtualDriver driver{costs, random_kernels(kKernels, kernel_us, seed)};
  driver.event_overhead_us = 3;
  driver.noise = 0.03;
  driver.stall_chance = 0.05;
  driver.random.seed(seed);
  return driver;
}

Pacer settle(VirtualDriver& driver, const char* policy = "adaptive") {
  Pacer pacer(parse_flush_policy(policy), driver.kernels());
  driver.drive(pacer, kColdRuns);
  REQUIRE(pacer.settled());
  return pacer;
}

double against_best_period(const VirtualDriver& driver, const Pacer& pacer) {
  return driver.latency_us(pacer.schedule()) / driver.best_period_us();
}

double prediction_error(const VirtualDriver& driver, const Pacer& pacer) {
  const Json report = pacer.costs_report();
  double sum = 0;
  int period = 0;
  for (const Json& predicted : report["predicted_by_period_us"]) {
    const double actual = driver.latency_us(periodic_schedule(driver.kernels(), ++period));
    sum += std::abs(predicted.get<double>() / actual - 1);
  }
  return sum / period;
}

void check_learns(VirtualDriver driver) {
  CAPTURE(driver.costs.enqueue);
  CAPTURE(driver.costs.flush);
  const Pacer pacer = settle(driver);
  CHECK(against_best_period(driver, pacer) < 1.02);
  CHECK(prediction_error(driver, pacer) < 0.05);
}

void check_follows_change(VirtualDriver& driver, Pacer& pacer) {
  driver.drive(pacer, kRunsAfterChange);
  CHECK(pacer.settled());
  CHECK(against_best_period(driver, pacer) < 1.02);
}

int times_learned(const Pacer& pacer) { return pacer.costs_report()["times_learned"].get<int>(); }

TEST_CASE("flush: without noise every cost is recovered") {
  VirtualDriver driver{deferring(40, 150, 10, 200, 35), random_kernels(kKernels, 90, 3)};
  driver.costs.open_run = 25;
  driver.costs.open_batch = 6;
  driver.costs.contention = 0.5;
  const Json costs = settle(driver).costs_report();
  CHECK(costs["defers"].get<bool>());
  CHECK(costs["enqueue_us"].get<double>() == Approx(40));
  CHECK(costs["open_run_us"].get<double>() == Approx(25));
  CHECK(costs["open_batch_us"].get<double>() == Approx(6));
  CHECK(costs["contention"].get<double>() == Approx(0.5).epsilon(0.05));
  CHECK(costs["flush_us"].get<double>() == Approx(150));
  CHECK(costs["flush_per_kernel_us"].get<double>() == Approx(10));
  CHECK(costs["batch_us"].get<double>() == Approx(35).epsilon(0.05));
  CHECK(costs["submit_latency_us"].get<double>() == Approx(200).epsilon(0.05));
  for (int i = 0; i < kKernels; ++i) {
    CHECK(costs["kernel_us"][i].get<double>() == Approx(driver.kernel_us[i]).epsilon(0.05));
  }
}

TEST_CASE("flush: a cold start settles near the best period under noise") {
  for (const double kernel_us : {5, 60, 600}) {
    for (const Costs& costs : cost_settings()) {
      for (unsigned seed = 1; seed <= 3; ++seed) check_learns(noisy_driver(costs, seed, kernel_us));
    }
  }
}

TEST_CASE("flush: uneven batches beat the best period when host and device are matched") {
  VirtualDriver driver = noisy_driver(deferring(15, 60, 3, 250, 100));
  CHECK(against_best_period(driver, settle(driver)) < 0.98);
}

TEST_CASE("flush: the period policy picks one period, and a good one") {
  for (const Costs& costs : cost_settings()) {
    VirtualDriver driver = noisy_driver(costs);
    const Pacer pacer = settle(driver, "period");
    const int period = pacer.schedule_report()["period"].get<int>();
    CHECK(pacer.schedule() == periodic_schedule(kKernels, period));
    CHECK(against_best_period(driver, pacer) < 1.02);
  }
}

TEST_CASE("flush: a driver that stamps kernels as queued only when they start is still learned") {
  constexpr int kSeeds = 20;
  double regret = 0;
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    VirtualDriver driver{deferring(4, 12, 0, 40, 18), random_kernels(38, 7, seed)};
    driver.stamps = Stamps::kQueuedLate;
    driver.noise = 0.1;
    driver.random.seed(seed);
    Pacer pacer(parse_flush_policy("adaptive"), driver.kernels());
    driver.drive(pacer, 20);
    CHECK(pacer.costs_report()["defers"].get<bool>());
    regret += (driver.latency_us(pacer.schedule()) / driver.best_period_us() - 1) / kSeeds;
  }
  CHECK(regret < 0.02);
}

TEST_CASE("flush: useless timestamps are replaced by the host's clock") {
  for (const Stamps stamps :
       {Stamps::kMissing, Stamps::kZero, Stamps::kCounter, Stamps::kPerBatch, Stamps::kWrongUnit}) {
    CAPTURE(static_cast<int>(stamps));
    for (const Costs& costs : cost_settings()) {
      VirtualDriver driver = noisy_driver(costs);
      driver.stamps = stamps;
      check_learns(driver);
    }
  }
}

TEST_CASE("flush: work on the driver's own thread is found from end-to-end times") {
  for (Costs costs : cost_settings()) {
    std::swap(costs.flush, costs.background_flush);
    std::swap(costs.flush_per_kernel, costs.background_per_kernel);
    check_learns(noisy_driver(costs));
  }
}

TEST_CASE("flush: enqueues that hold up the device are found from end-to-end times") {
  for (Costs costs : cost_settings()) {
    costs.contention = 0.6;
    check_learns(noisy_driver(costs));
  }
}

TEST_CASE("flush: the copying of large outputs does not blur the costs") {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    VirtualDriver driver = noisy_driver(deferring(9, 160, 1, 20, 12), seed, 6);
    driver.stamps = Stamps::kQueuedLate;
    driver.copy_us = 700;
    check_learns(driver);
  }
}

TEST_CASE("flush: a driver that does not defer is never flushed") {
  Costs costs = deferring(5, 1, 0, 7);
  costs.defers = false;
  for (const double kernel_us : {3, 60, 600}) {
    for (unsigned seed = 1; seed <= 5; ++seed) {
      VirtualDriver driver = noisy_driver(costs, seed, kernel_us);
      const Pacer pacer = settle(driver);
      CHECK_FALSE(pacer.costs_report()["defers"].get<bool>());
      CHECK(pacer.schedule().empty());
      CHECK(pacer.schedule_report()["period"].is_null());
    }
  }
}

TEST_CASE("flush: a slow first run teaches nothing") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  VirtualDriver compiling = noisy_driver(deferring(4e5, 150, 10));
  Pacer pacer({}, kKernels);
  compiling.drive(pacer, 1);
  driver.drive(pacer, kColdRuns - 1);
  CHECK(prediction_error(driver, pacer) < 0.05);
}

TEST_CASE("flush: any change of costs is followed") {
  for (const Costs& before : cost_settings()) {
    for (const Costs& after : cost_settings()) {
      CAPTURE(before.flush);
      CAPTURE(after.flush);
      VirtualDriver driver = noisy_driver(before);
      Pacer pacer = settle(driver);
      driver.drive(pacer, 11);
      driver.costs = after;
      check_follows_change(driver, pacer);
    }
  }
}

TEST_CASE("flush: a device that slowly heats up is followed") {
  VirtualDriver driver = noisy_driver(deferring(80, 300, 20));
  Pacer pacer = settle(driver);
  for (int step = 0; step < 25; ++step) {
    for (double& time : driver.kernel_us) time *= 1.04;
    driver.drive(pacer, 40);
    CHECK(against_best_period(driver, pacer) < 1.02);
  }
  CHECK(times_learned(pacer) <= 6);
}

TEST_CASE("flush: a device that switches between two clocks is followed without learning again") {
  for (const Costs& costs :
       {deferring(80, 300, 20), deferring(40, 150, 10), deferring(15, 60, 3)}) {
    VirtualDriver driver = noisy_driver(costs);
    driver.stall_chance = 0;
    Pacer pacer = settle(driver);
    for (const double clock : {1.8, 1.0, 1.8, 1.0}) {
      driver.clock = clock;
      check_follows_change(driver, pacer);
    }
    CHECK(times_learned(pacer) == 1);
  }
}

TEST_CASE("flush: a spot check reads a hidden device's speed from the other schedule") {
  VirtualDriver driver{deferring(150, 30, 20), random_kernels(kKernels, 60, 1)};
  const CostModel model{driver.costs, KernelTimes(driver.kernel_us)};
  const Schedule usual = {30, 42, 47};
  SpotCheck check(usual, kKernels);
  std::optional<SpotCheck::Verdict> verdict;
  while (!verdict) {
    RunTrace trace = driver.run(check.order());
    trace.download_us += check.order().schedule == usual ? 300 : 0;  // 4% of the latency
    verdict = check.record(model, trace);
  }
  CHECK(verdict->holds);
  CHECK(verdict->reading.drift.device == Approx(1).epsilon(0.01));
}

TEST_CASE("flush: a dearer or cheaper batch is not taken for another clock") {
  for (const auto& [before, after] : {std::pair{0, 400}, {0, 1500}, {1500, 0}}) {
    CAPTURE(after);
    VirtualDriver driver = noisy_driver(deferring(40, 30, 10, 100, before));
    Pacer pacer = settle(driver);
    driver.costs.batch = after;
    check_follows_change(driver, pacer);
  }
}

TEST_CASE("flush: a flush that only the download pays for is watched too") {
  VirtualDriver driver = noisy_driver(deferring(40, 8000, 10));
  Pacer pacer = settle(driver);
  REQUIRE(pacer.schedule().empty());
  driver.costs.flush = 100;
  check_follows_change(driver, pacer);
}

TEST_CASE("flush: a driver that does not defer is still watched") {
  Costs costs = deferring(40, 1, 0, 7);
  costs.defers = false;
  VirtualDriver driver = noisy_driver(costs);
  Pacer pacer = settle(driver);

  SUBCASE("and is not learned again for a change of speed") {
    driver.clock = 3;
    driver.costs.enqueue = 60;
    driver.drive(pacer, 200);
    CHECK(times_learned(pacer) == 1);
    CHECK(pacer.schedule().empty());
  }
  SUBCASE("and is flushed once it starts to defer") {
    driver.costs = deferring(40, 150, 0);
    driver.drive(pacer, kRunsAfterChange);
  }
  SUBCASE("and is flushed if it defers in the next process") {
    const Json saved = pacer.save();
    pacer = Pacer({}, kKernels);
    pacer.restore(saved);
    driver.costs = deferring(40, 150, 0);
    driver.drive(pacer, kColdRuns);
  }
  CHECK(pacer.settled());
  CHECK(against_best_period(driver, pacer) < 1.02);
  CHECK(prediction_error(driver, pacer) < 0.05);
}

TEST_CASE("flush: noise alone changes nothing, and the steady state measures nothing") {
  for (const Costs& costs : cost_settings()) {
    VirtualDriver driver = noisy_driver(costs);
    Pacer pacer = settle(driver);
    const Schedule schedule = pacer.schedule();
    driver.noise = 0.08;
    int departures = 0;
    for (int run = 0; run < 2000; ++run) {
      const RunOrder& order = pacer.order();
      const bool plain = order.timing == KernelTiming::kOff && order.pause_us == 0;
      departures += plain && order.schedule == schedule ? 0 : 1;
      driver.drive(pacer, 1);
    }
    CHECK(departures == 0);
  }
}

TEST_CASE("flush: a device that hides behind a noisy host seldom moves the schedule") {
  constexpr int kSeeds = 20;
  int switches = 0;
  for (unsigned seed = 1; seed <= kSeeds; ++seed) {
    VirtualDriver driver = noisy_driver(deferring(80, 300, 20), seed);
    Pacer pacer = settle(driver);
    driver.noise = 0.08;
    for (int run = 0; run < 2000; ++run) {
      const Schedule before = pacer.schedule();
      driver.drive(pacer, 1);
      switches += pacer.schedule() == before ? 0 : 1;
    }
  }
  CHECK(switches <= 2 * kSeeds);  // Once in a thousand runs.
}

TEST_CASE("flush: saved costs give the next process its schedule at once") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  const Pacer first = settle(driver);
  Pacer second({}, kKernels);
  second.restore(Json::parse(first.save().dump()));
  CHECK(second.order().schedule == first.schedule());

  SUBCASE("and are kept if they still hold") {
    driver.drive(second, 4);
    CHECK(second.settled());
    CHECK(times_learned(second) == 0);
  }
  SUBCASE("and are replaced as fast as from cold if they do not") {
    driver.costs = deferring(150, 400, 20);
    driver.drive(second, kColdRuns);
    CHECK(second.settled());
    CHECK(against_best_period(driver, second) < 1.02);
  }
}

TEST_CASE("flush: saved costs may leave out open_run_us and contention") {
  Pacer pacer({}, 3);
  pacer.restore(Json::parse(R"({"version": 1, "flush_after": [1], "costs": {"defers": true,
    "upload_us": 30, "enqueue_us": 10, "open_batch_us": 0, "flush_us": 50, "flush_per_kernel_us": 2,
    "background_flush_us": 0, "background_per_kernel_us": 0, "submit_latency_us": 100,
    "batch_us": 7, "download_us": 20, "kernel_us": [200, 30, 40]}})"));
  CHECK(pacer.schedule() == Schedule{1});
  CHECK(pacer.costs_report()["predicted_us"].get<double>() ==
        Approx(30 + 62 + 100 + 14 + 270 + 20));
}

TEST_CASE("flush: damaged or foreign saved costs are refused") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  Json saved = settle(driver).save();
  int kernels = kKernels;
  SUBCASE("another plan") { ++kernels; }
  SUBCASE("another version") { saved["version"] = 0; }
  SUBCASE("cuts out of order") { saved["flush_after"] = Schedule{9, 4}; }
  SUBCASE("contention beyond the whole") {
    Json costs = saved["costs"];
    costs["contention"] = 1.5;
    saved["costs"] = costs;
  }
  SUBCASE("no costs") { saved["costs"] = Json::object(); }
  Pacer pacer({}, kernels);
  CHECK_THROWS_AS(pacer.restore(saved), Error);
  CHECK(pacer.costs_report().is_null());
}

TEST_CASE("flush: tiny plans settle too") {
  for (int kernels = 1; kernels <= 5; ++kernels) {
    for (const Stamps stamps : {Stamps::kTrue, Stamps::kZero}) {
      VirtualDriver driver{deferring(80, 30, 5), random_kernels(kernels, 100, 2), stamps};
      const Pacer pacer = settle(driver);
      CHECK(is_valid_schedule(pacer.schedule(), kernels));
      CHECK(against_best_period(driver, pacer) < 1.02);
    }
  }
}

TEST_CASE("flush: fixed policies learn nothing") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  CHECK(settle(driver, "20").schedule_report() ==
        Json::parse(R"({"policy": "20", "period": 20, "flush_after": [20, 40], "settled": true})"));
  CHECK(settle(driver, "never").schedule().empty());
  CHECK(settle(driver, "doubling").schedule() == doubling_schedule(kKernels));
  CHECK(settle(driver, "doubling").costs_report().is_null());
}

}  // namespace
}  // namespace clpace::testing
