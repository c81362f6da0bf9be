#include "compiler/step_down.h"

#include <doctest/doctest.h>

#include <functional>

#include "base/error.h"
#include "graphs.h"

namespace clpace::testing {
namespace {

using Kind = Objection::Kind;
using Driver = std::function<std::optional<Objection>(const Program&, const Launch&)>;

Graph one_layer() {
  Net net;
  return net.giving({net.convolve(net.image({1, 56, 56, 64}), 64, 3)});
}

// Each program that a plan would build for this driver, the last being the one that stays.
std::vector<Program> attempts(const Graph& graph, const char* device, const Driver& driver,
                              CompileOptions options = {}) {
  std::vector<Program> programs;
  for (bool again = true; again;) {
    REQUIRE(programs.size() < 12);
    const Program& program =
        programs.emplace_back(compile(graph, recorded_device(device), {}, options));
    std::vector<Objection> objections;
    for (size_t i = 0; i < program.launches.size(); ++i) {
      if (const auto objection = driver(program, program.launches[i])) {
        objections.emplace_back(*objection).launch = static_cast<int>(i);
      }
    }
    again = step_down(options, program, objections);
  }
  return programs;
}

// The same for a graph of one launch.
std::vector<Launch> launches_tried(const Driver& driver, const CompileOptions& options = {}) {
  std::vector<Launch> launches;
  for (const Program& program : attempts(one_layer(), "mali-g610-rusticl", driver, options)) {
    launches.push_back(program.launches.at(0));
  }
  return launches;
}

std::optional<Objection> objection_if(bool objects, Kind kind, int group_limit = 0) {
  return objects ? std::optional(Objection{kind, 0, "no", group_limit}) : std::nullopt;
}

std::optional<Objection> always_spills(const Program&, const Launch&) {
  return objection_if(true, Kind::kSpills);
}

}  // namespace

TEST_CASE("step down: a spill gives way to fewer registers") {
  const int first =
      compile(one_layer(), recorded_device("mali-g610-rusticl"), {}).launches[0].registers;
  const auto tried = launches_tried([&](const Program&, const Launch& launch) {
    return objection_if(launch.registers >= first, Kind::kSpills);
  });
  REQUIRE(tried.size() == 2);
  CHECK(tried[1].registers < first);
  CHECK(tried[1].chosen_by == Launch::ChosenBy::kEstimate);
}

TEST_CASE("step down: if every tile spills, the first one stays") {
  const auto tried = launches_tried(always_spills);
  REQUIRE(tried.size() > 2);
  CHECK(tried[1].registers < tried[0].registers);
  CHECK(tried.back().choice == tried[0].choice);
  CHECK(attempts(mobilenet_v2(), "adreno-660-rusticl", always_spills).size() <= 10);
}

TEST_CASE("step down: a forced kernel may spill") {
  CHECK(launches_tried(always_spills, {Precision::kFp32, {"tiled"}}).size() == 1);
}

TEST_CASE("step down: one step meets a group limit, in every variant") {
  const auto driver = [](const Program&, const Launch& launch) {
    return objection_if(launch.group_size > 32, Kind::kGroupTooLarge, 32);
  };
  for (const char* variant : {"direct", "tiled", "winograd"}) {
    const auto tried = launches_tried(driver, {Precision::kFp32, {variant}});
    CHECK(tried.size() <= 2);
    CHECK(tried.back().chosen_by != Launch::ChosenBy::kFallback);
  }
  const Program last = attempts(mobilenet_v2(), "mali-g76-rusticl", driver).back();
  for (const Launch& launch : last.launches) CHECK(launch.chosen_by == Launch::ChosenBy::kEstimate);
}

TEST_CASE("step down: a failure costs the variant, a second all but the portable kernel") {
  const auto tried = launches_tried([](const Program&, const Launch& launch) {
    return objection_if(launch.chosen_by != Launch::ChosenBy::kFallback, Kind::kFails);
  });
  REQUIRE(tried.size() == 3);
  CHECK(tried[1].variant != tried[0].variant);
  CHECK(tried[2].group_size <= 8);

  for (const Kind kind : {Kind::kFails, Kind::kGroupTooLarge}) {
    CHECK_THROWS_WITH_AS(
        launches_tried([&](const Program&, const Launch&) { return objection_if(true, kind); }),
        "no", Error);
  }
}

TEST_CASE("step down: a failure among images costs the images alone") {
  const auto programs = attempts(
      mobilenet_v2(), "adreno-660-rusticl", [](const Program& program, const Launch& launch) {
        return objection_if(contains(program.kernels[launch.kernel], "_only image2d_t"),
                            Kind::kFails);
      });
  CompileOptions buffers;
  buffers.storage = Storage::kBuffer;
  REQUIRE(programs.size() == 2);
  CHECK(programs[1] == compile(mobilenet_v2(), recorded_device("adreno-660-rusticl"), {}, buffers));
}

}  // namespace clpace::testing
