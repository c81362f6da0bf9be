#include <doctest/doctest.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "flush/documents.h"
#include "flush_virtual_driver.h"

namespace clpace::testing {
namespace {

using doctest::Approx;

constexpr int kKernels = 48;
constexpr int kRunsToNotice = 21;

VirtualDriver noisy_driver(const Costs& costs, unsigned seed = 1, double kernel_us = 60) {
  VirtualDriver driver{costs, random_kernels(kKernels, kernel_us, seed)};
  driver.noise = 0.03;
  driver.stall_chance = 0.05;
  driver.random.seed(seed);
  return driver;
}

VirtualDriver eager_driver(unsigned seed = 1, double kernel_us = 60) {
  VirtualDriver driver = noisy_driver(deferring(5, 1, 0, 7), seed, kernel_us);
  driver.defers = false;
  return driver;
}

struct Search {
  int runs = 0;
  double slowest_us = 0;
};

Search search(VirtualDriver& driver, Pacer& pacer) {
  Search search;
  while (!pacer.settled()) {
    REQUIRE(++search.runs < kMostRunsToSettle);
    pacer.wait_for_fit();
    search.slowest_us = std::max(search.slowest_us, driver.latency_us(pacer.next()));
    driver.step(pacer);
  }
  return search;
}

Pacer settle(VirtualDriver& driver, const char* policy = "adaptive") {
  Pacer pacer(parse_flush_policy(policy), driver.kernels());
  search(driver, pacer);
  return pacer;
}

Lesson lesson_of(const Pacer& pacer) { return pacer.lesson().value_or(Lesson()); }

double regret(const VirtualDriver& driver, const Pacer& pacer) {
  return driver.latency_us(pacer.schedule()) / driver.best_period_us() - 1;
}

double prediction_error(const VirtualDriver& driver, const Pacer& pacer) {
  const CostModel model = lesson_of(pacer).model;
  double sum = 0;
  for (int period = 1; period <= driver.kernels(); ++period) {
    const Schedule schedule = periodic_schedule(driver.kernels(), period);
    sum += std::abs(model.predict_us(schedule) / driver.latency_us(schedule) - 1);
  }
  return sum / driver.kernels();
}

void check_learns(const std::vector<VirtualDriver>& drivers, const char* policy = "adaptive") {
  double sum = 0;
  for (VirtualDriver driver : drivers) {
    CAPTURE(driver.costs.enqueue);
    CAPTURE(driver.costs.flush);
    Pacer pacer(parse_flush_policy(policy), driver.kernels());
    CHECK(search(driver, pacer).slowest_us < 2 * driver.latency_us(pacer.schedule()));
    CHECK(regret(driver, pacer) < 0.02);
    CHECK(prediction_error(driver, pacer) < 0.05);
    sum += regret(driver, pacer);
  }
  CHECK(sum / drivers.size() < 0.01);
}

template <typename Change>
std::vector<VirtualDriver> each_setting(Change change) {
  std::vector<VirtualDriver> drivers;
  for (unsigned seed = 1; seed <= 3; ++seed) {
    for (const Costs& costs : cost_settings())
      change(drivers.emplace_back(noisy_driver(costs, seed)));
  }
  return drivers;
}

// A change too small to start a search leaves the schedule as it is, a few percent behind.
void check_follows_change(VirtualDriver& driver, Pacer& pacer) {
  driver.drive(pacer, kRunsToNotice);
  search(driver, pacer);
  CHECK(regret(driver, pacer) < 0.05);
}

TEST_CASE("flush: without noise every cost is recovered") {
  VirtualDriver driver{deferring(40, 150, 10, 0, 35), std::vector<double>(kKernels, 90)};
  driver.open_run_us = 25;
  driver.costs.open_batch = 6;
  const Pacer pacer = settle(driver);
  const Costs costs = lesson_of(pacer).model.costs;
  CHECK(costs.defers);
  CHECK(costs.upload == Approx(30 + 25).epsilon(0.01));
  CHECK(costs.enqueue == Approx(40).epsilon(0.01));
  CHECK(costs.open_batch == Approx(6).epsilon(0.01));
  CHECK(costs.flush == Approx(150).epsilon(0.01));
  CHECK(costs.flush_per_kernel == Approx(10).epsilon(0.01));
  CHECK(prediction_error(driver, pacer) < 0.01);
}

TEST_CASE("flush: a cold start settles near the best period, and no run takes twice as long") {
  for (const double scale : {0.1, 1.0, 10.0}) {
    const auto drivers = each_setting([&](VirtualDriver& driver) {
      for (double& time : driver.kernel_us) time *= scale;
    });
    check_learns(drivers);
    check_learns(drivers, "period");
  }
}

TEST_CASE("flush: uneven batches beat the best period when host and device are matched") {
  VirtualDriver driver = noisy_driver(deferring(15, 60, 3, 250, 100));
  CHECK(regret(driver, settle(driver)) < -0.02);
}

TEST_CASE("flush: the period policy picks one period") {
  for (const Costs& costs : cost_settings()) {
    VirtualDriver driver = noisy_driver(costs);
    const Pacer pacer = settle(driver, "period");
    CHECK(pacer.schedule() == periodic_schedule(kKernels, schedule_report(pacer)["period"]));
  }
}

TEST_CASE("flush: work on the driver's own thread is found from end-to-end times") {
  check_learns(each_setting([](VirtualDriver& driver) {
    std::swap(driver.costs.flush, driver.costs.background_flush);
    std::swap(driver.costs.flush_per_kernel, driver.costs.background_per_kernel);
  }));
}

TEST_CASE("flush: enqueues that hold up the device are found from end-to-end times") {
  check_learns(each_setting([](VirtualDriver& driver) { driver.costs.contention = 0.6; }));
}

TEST_CASE("flush: the copying of large outputs does not blur the costs") {
  std::vector<VirtualDriver> drivers;
  for (unsigned seed = 1; seed <= 20; ++seed) {
    drivers.emplace_back(noisy_driver(deferring(9, 160, 1, 20, 12), seed, 6)).copy_us = 700;
  }
  check_learns(drivers);
}

TEST_CASE("flush: a driver that does not defer is never flushed") {
  for (const double kernel_us : {3, 60, 600}) {
    for (unsigned seed = 1; seed <= 10; ++seed) {
      VirtualDriver driver = eager_driver(seed, kernel_us);
      const Pacer pacer = settle(driver);
      CHECK_FALSE(costs_report(pacer)["defers"].get<bool>());
      CHECK(pacer.schedule().empty());
      CHECK(schedule_report(pacer)["period"].is_null());
    }
  }
}

TEST_CASE("flush: a schedule that the model likes and the clock does not is not taken") {
  // Only the periods of the survey are what the model expects. Every other schedule is punished.
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  driver.stall_chance = 0;
  Pacer pacer({}, kKernels);
  int punished = 0;
  const auto is_even = [](const Schedule& schedule) {
    return schedule.empty() || schedule == periodic_schedule(kKernels, schedule.front());
  };
  while (!pacer.settled()) {
    pacer.wait_for_fit();
    RunTrace trace = driver.run(pacer.next());
    if (!is_even(pacer.next())) {
      trace.wait_us += trace.total_us();
      ++punished;
    }
    pacer.record(trace);
    CHECK(is_even(pacer.schedule()));
  }
  CHECK(punished > 0);
  CHECK(regret(driver, pacer) < 0.02);
}

TEST_CASE("flush: never flushing is tried against any schedule that a search starts from") {
  VirtualDriver driver = noisy_driver(deferring(4, 10, 0, 500, 200));
  Pacer pacer(parse_flush_policy("period"), kKernels, periodic_schedule(kKernels, 1));
  search(driver, pacer);
  CHECK(pacer.schedule().empty());
}

TEST_CASE("flush: a trial is fair to both sides while the machine slows down") {
  for (const double challenger_us : {90, 110}) {
    ScheduleTrial trial(0.02, 0.005);
    ScheduleTrial::Verdict verdict = ScheduleTrial::Verdict::kOpen;
    for (int run = 0; verdict == ScheduleTrial::Verdict::kOpen; ++run) {
      verdict =
          trial.record((trial.is_challengers_turn() ? challenger_us : 100) * (1 + 0.04 * run));
    }
    CHECK((verdict == ScheduleTrial::Verdict::kWins) == (challenger_us < 100));
  }
}

TEST_CASE("flush: a slow first run teaches nothing") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  Pacer pacer({}, kKernels);
  noisy_driver(deferring(4e5, 150, 10)).step(pacer);
  search(driver, pacer);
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
    check_follows_change(driver, pacer);
  }
  CHECK(pacer.times_learned() <= 6);
}

TEST_CASE("flush: a device that switches between two clocks is soon left in peace") {
  VirtualDriver driver = eager_driver();
  Pacer pacer = settle(driver);
  for (int turn = 0; turn < 40; ++turn) {
    driver.clock = turn % 2 == 0 ? 1.8 : 1;
    check_follows_change(driver, pacer);
  }
  CHECK(pacer.times_learned() <= 6);
}

TEST_CASE("flush: a dearer or cheaper batch is followed") {
  for (const auto& [before, after] : {std::pair{0, 400}, {0, 1500}, {1500, 0}}) {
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

TEST_CASE("flush: a driver that starts to defer is flushed") {
  VirtualDriver eager = eager_driver();
  Pacer pacer = settle(eager);
  SUBCASE("in the same process") {}
  SUBCASE("in the next process") {
    const Lesson saved = lesson_of(pacer);
    pacer = Pacer({}, kKernels);
    pacer.resume(saved);
  }
  VirtualDriver driver = noisy_driver(deferring(40, 150, 0));
  check_follows_change(driver, pacer);
  CHECK(costs_report(pacer)["defers"].get<bool>());
}

TEST_CASE("flush: noise alone changes nothing, and the steady state measures nothing") {
  for (const Costs& costs : cost_settings()) {
    VirtualDriver driver = noisy_driver(costs);
    Pacer pacer = settle(driver);
    const Schedule schedule = pacer.schedule();
    driver.noise = 0.08;
    int departures = 0;
    for (int run = 0; run < 2000; ++run) {
      departures += pacer.next() == schedule && !pacer.asks_if_driver_defers() ? 0 : 1;
      driver.step(pacer);
    }
    CHECK(departures == 0);
  }
}

TEST_CASE("flush: a dear first enqueue is not taken for a slower machine") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  driver.open_run_us = 3000;
  Pacer pacer = settle(driver);
  driver.drive(pacer, 100);
  CHECK(pacer.times_learned() == 1);
  CHECK(prediction_error(driver, pacer) < 0.05);
}

TEST_CASE("flush: a second model starts near its best schedule") {
  for (const Costs& costs : cost_settings()) {
    CAPTURE(costs.enqueue);
    VirtualDriver first = noisy_driver(costs);
    VirtualDriver second = noisy_driver(costs);
    second.kernel_us = random_kernels(70, 50, 9);
    Pacer warm({}, second.kernels());
    warm.inherit(lesson_of(settle(first)));
    CHECK(regret(second, warm) < 0.05);
    search(second, warm);
    CHECK(regret(second, warm) < 0.02);
  }
}

TEST_CASE(
    "flush: a driver that gained nothing from flushes is searched more briefly the next time") {
  VirtualDriver driver = eager_driver();
  Pacer first({}, kKernels);
  Pacer second({}, kKernels);
  const int cold_runs = search(driver, first).runs;
  second.inherit(lesson_of(first));
  CHECK(search(driver, second).runs < cold_runs);
  CHECK(second.schedule().empty());
}

TEST_CASE("flush: saved costs give the next process its schedule at once") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  const Pacer first = settle(driver);
  Pacer second({}, kKernels);
  second.resume(parse_lesson(to_text(lesson_of(first))));
  CHECK(second.next() == first.schedule());

  SUBCASE("and are kept if they still hold") {
    CHECK(search(driver, second).runs < 10);
    CHECK(second.times_learned() == 0);
  }
  SUBCASE("and are replaced if they do not") {
    driver.costs = deferring(150, 400, 20);
    search(driver, second);
    CHECK(regret(driver, second) < 0.02);
  }
}

TEST_CASE("flush: saved costs that have merged with others predict what they did apart") {
  Json saved = Json::parse(R"({"version": 1, "flush_after": [1], "costs": {"defers": true,
    "upload_us": 30, "enqueue_us": 10, "open_batch_us": 0, "flush_us": 50, "flush_per_kernel_us": 2,
    "background_flush_us": 0, "background_per_kernel_us": 0, "submit_latency_us": 100,
    "batch_us": 7, "download_us": 20, "kernel_us": [200, 30, 40]}})");
  const Lesson lesson = parse_lesson(saved.dump());
  CHECK(lesson.schedule == Schedule{1});
  CHECK(lesson.model.predict_us({1}) == Approx(30 + 62 + 100 + 14 + 270 + 20));
  saved["costs"]["open_run_us"] = 5;
  CHECK(parse_lesson(saved.dump()).model.predict_us({1}) == Approx(35 + 62 + 100 + 14 + 270 + 20));
}

TEST_CASE("flush: damaged or foreign saved costs are refused") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  Json saved = Json::parse(to_text(lesson_of(settle(driver))));
  int kernels = kKernels;
  SUBCASE("another plan") { ++kernels; }
  SUBCASE("another version") { saved["version"] = 0; }
  SUBCASE("cuts out of order") { saved["flush_after"] = Schedule{9, 4}; }
  SUBCASE("contention beyond the whole") { saved["costs"]["contention"] = 1.5; }
  SUBCASE("no costs") { saved["costs"] = Json::object(); }
  Pacer pacer({}, kernels);
  CHECK_THROWS_AS(pacer.resume(parse_lesson(saved.dump())), Error);
  CHECK(costs_report(pacer).is_null());
}

TEST_CASE("flush: tiny plans settle too") {
  for (int kernels = 1; kernels <= 5; ++kernels) {
    VirtualDriver driver{deferring(80, 30, 5), random_kernels(kernels, 100, 2)};
    const Pacer pacer = settle(driver);
    CHECK(is_valid_schedule(pacer.schedule(), kernels));
    CHECK(regret(driver, pacer) < 0.02);
  }
}

TEST_CASE("flush: fixed policies learn nothing") {
  VirtualDriver driver = noisy_driver(deferring(40, 150, 10));
  CHECK(schedule_report(settle(driver, "20")) ==
        Json::parse(R"({"policy": "20", "period": 20, "flush_after": [20, 40], "settled": true})"));
  CHECK(settle(driver, "never").schedule().empty());
  CHECK(settle(driver, "doubling").schedule() == doubling_schedule(kKernels));
  CHECK(costs_report(settle(driver, "doubling")).is_null());
}

}  // namespace
}  // namespace clpace::testing
