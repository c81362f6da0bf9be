// The pacer against what real drivers did. benchmarks/flush_traces.py records such files.
#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "flush/pacer.h"
#include "flush/statistics.h"

namespace clpace::testing {
namespace {

struct Recording {
  explicit Recording(const std::filesystem::path& path) : name(path.filename()) {
    const auto file = nlohmann::json::parse(std::ifstream(path));
    REQUIRE(file["version"] == 1);
    kernels = file["kernels"];
    for (const auto& run : file["runs"]) {
      RunTrace trace{run["upload_us"], {}, run["download_us"]};
      for (const auto& batch : run["batches"])
        trace.batches.push_back({batch[0], batch[1], batch[2]});
      runs[trace.schedule()].push_back(trace);
    }
  }

  // Of all periods with as many flushes. One period has too few runs to be the truth.
  double median_us(const Schedule& schedule) const {
    std::vector<double> times;
    for (const auto& [other, traces] : runs) {
      if (other.size() != schedule.size()) continue;
      for (const RunTrace& trace : traces) times.push_back(trace.total_us());
    }
    return median(times);
  }

  // Each run is one of those recorded for its period.
  Pacer settle(unsigned seed) const {
    std::mt19937 random(seed);
    Pacer pacer(parse_flush_policy("period"), kernels);
    while (!pacer.settled()) {
      pacer.wait_for_fit();
      const std::vector<RunTrace>& alike = runs.at(pacer.next());
      pacer.record(alike[random() % alike.size()]);
    }
    return pacer;
  }

  std::string name;
  int kernels = 0;
  std::map<Schedule, std::vector<RunTrace>> runs;
};

TEST_CASE("flush: on recorded drivers, the period is near the best and the predictions are right") {
  constexpr int kStarts = 12;
  int recordings = 0;
  for (const auto& entry : std::filesystem::directory_iterator(CLPACE_TEST_TRACES)) {
    const Recording recording(entry.path());
    CAPTURE(recording.name);
    ++recordings;
    std::map<Schedule, double> medians_us;
    double best_us = recording.median_us({});
    for (const auto& [schedule, runs] : recording.runs) {
      best_us = std::min(best_us, medians_us[schedule] = recording.median_us(schedule));
    }
    double regret = 0;
    std::vector<double> errors;
    for (unsigned seed = 0; seed < kStarts; ++seed) {
      const Pacer pacer = recording.settle(seed);
      const CostModel model = pacer.model().value_or(CostModel());
      regret += (medians_us[pacer.schedule()] / best_us - 1) / kStarts;
      for (const auto& [schedule, median_us] : medians_us) {
        errors.push_back(std::abs(model.predict_us(schedule) / median_us - 1));
      }
    }
    CHECK(regret < 0.02);
    CHECK(median(errors) < 0.05);
  }
  CHECK(recordings > 0);
}

}  // namespace
}  // namespace clpace::testing
