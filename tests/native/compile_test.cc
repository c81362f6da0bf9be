#include <dlfcn.h>
#include <doctest/doctest.h>

#include "base/error.h"
#include "base/hash.h"
#include "graphs.h"

namespace clpace::testing {
namespace {

Graph small_block() {
  Net net;
  const Value x = net.image({1, 14, 14, 16});
  const Value left = net.relu(net.convolve(x, 16, 3));
  const Value right = net.convolve(x, 16, 5);
  return net.giving({net.convolve(left, 8, 3), net.convolve(right, 8, 3)});
}

}  // namespace

TEST_CASE("compile: MobileNetV2 for recorded devices, with no OpenCL") {
  std::set<std::string> distinct;
  for (const char* name : {"mali-g610-rusticl", "adreno-660-rusticl", "nvidia-h200"}) {
    for (const Precision precision : {Precision::kFp32, Precision::kFp16}) {
      INFO(name);
      const DeviceFacts device = recorded_device(name);
      const Program program = compile(mobilenet_v2(), device, {}, {precision});
      CHECK(program == compile(mobilenet_v2(), device, {}, {precision}));
      CHECK(program.launches.size() <= 55);
      CHECK(program.kernels.size() < program.launches.size());
      for (const Launch& launch : program.launches)
        CHECK(launch.group_size <= device.max_group_size);
      CHECK(program.memory.scratch_bytes() < 1.2 * peak_live_bytes(program.tensors));
      distinct.insert(to_text(program));
    }
  }
  CHECK(distinct.size() == 6);
  CHECK(dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr);
}

TEST_CASE("compile: a launch comes after the writers of what it reads") {
  const Program program = compile(small_block(), recorded_device("intel-cpu"), {});
  std::vector<std::vector<int>> after;
  after.reserve(program.launches.size());
  for (const Launch& launch : program.launches) after.push_back(launch.after);
  CHECK(after == std::vector<std::vector<int>>{{}, {}, {0}, {1}});
  CHECK(contains(to_text(program), "= conv 5x5 stride 1x1 padded %0 "));
}

TEST_CASE("compile: the tuning and the driver's refusals decide a launch's kernel") {
  const DeviceFacts device = recorded_device("intel-cpu");
  const std::string choice =
      "direct tile_rows=1 tile_columns=4 row_items=16 column_items=4 split=1";
  const Program forced = compile(small_block(), device, {}, {Precision::kFp32, {choice}});
  const std::string signature = forced.launches[0].work.signature;
  TuningTable tuning{{{signature, {choice, digest(forced.kernels[0])}}}};
  CompileOptions options;
  Launch::ChosenBy expected = Launch::ChosenBy::kTuning;
  SUBCASE("a fresh entry") {}
  SUBCASE("an entry whose kernel has changed") {
    tuning.entries[signature].source = "older";
    expected = Launch::ChosenBy::kEarlierTuning;
  }
  SUBCASE("an entry that is no longer offered") {
    tuning.entries[signature].choice = "direct";
    expected = Launch::ChosenBy::kEstimate;
  }
  SUBCASE("a refusal") {
    options.restrictions[signature].portable = true;
    expected = Launch::ChosenBy::kFallback;
  }
  const Launch launch = compile(small_block(), device, tuning, options).launches[0];
  CHECK(launch.chosen_by == expected);
  CHECK((launch.choice == choice) == contains(name_of(expected), "tuning"));
}

TEST_CASE("compile: a tensor that the device cannot hold is declined") {
  DeviceFacts device = recorded_device("intel-cpu");
  device.max_allocation_bytes = 1000;
  CHECK_THROWS_AS(compile(small_block(), device, {}), Unsupported);
}

TEST_CASE("program: it is saved whole, and damage is refused") {
  const Program program =
      compile(small_block(), recorded_device("mali-g610-rusticl"), {}, {Precision::kFp16});
  std::string saved = save(program);
  const Program loaded = load_program(saved);
  CHECK(loaded == program);
  REQUIRE(loaded.weights.size() == 4);
  for (size_t i = 0; i < loaded.weights.size(); ++i) {
    CHECK(loaded.weights[i].content() == program.weights[i].content());
  }

  Program changed = program;
  changed.launches.back().words[0] += 1;
  CHECK_FALSE(changed == program);
  CHECK_THROWS_AS(load_program(saved.substr(0, saved.size() / 2)), Error);
  ++saved.back();
  CHECK_THROWS_AS(load_program(saved), Error);
}

}  // namespace clpace::testing
