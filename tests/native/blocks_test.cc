#include <doctest/doctest.h>

#include "compiler/repertoire.h"
#include "compiler/step_down.h"
#include "graphs.h"
#include "lowering/block.h"

namespace clpace::testing {
namespace {

size_t blocks_in(const Program& program) {
  return std::count_if(program.launches.begin(), program.launches.end(),
                       [](const Launch& launch) { return launch.variant == "block"; });
}

Graph inverted_residuals(int64_t batch, int64_t size) {
  Net net;
  Value x = net.image({batch, size, size, 64});
  for (int i = 0; i < 3; ++i) {
    const Value hidden = net.relu6(net.depthwise(net.relu6(net.convolve(x, 384))));
    x = net.apply(Fn::kAdd, {x, net.convolve(hidden, 64)});
  }
  return net.giving({x});
}

}  // namespace

TEST_CASE("blocks: MobileNetV2 takes few launches and kernels on a large GPU") {
  for (const Precision precision : {Precision::kFp32, Precision::kFp16}) {
    const Program program =
        compile(mobilenet_v2(), recorded_device("nvidia-h200"), {}, {precision});
    // With its softmax.
    CHECK(program.launches.size() <= 21);
    CHECK(program.kernels.size() <= 9);
  }
}

TEST_CASE("blocks: none where arithmetic counts for more than launches") {
  for (const char* device : {"mali-g610-rusticl", "adreno-660-rusticl", "intel-cpu"}) {
    INFO(device);
    CHECK(blocks_in(compile(inverted_residuals(1, 14), recorded_device(device), {})) == 0);
  }
}

TEST_CASE("blocks: what takes them apart") {
  const DeviceFacts device = recorded_device("nvidia-h200");
  const Graph graph = inverted_residuals(1, 14);
  const Program fused = compile(graph, device, {});
  REQUIRE(blocks_in(fused) == 3);
  CompileOptions options;
  Repertoire repertoire;
  SUBCASE("an objection to one") {
    CHECK(step_down(options, fused, {{Objection::Kind::kFails, 1, "no"}}));
  }
  SUBCASE("a draft") { options.is_draft = true; }
  SUBCASE("the doctor") { options.avoided = {"block"}; }
  SUBCASE("images") { options.storage = Storage::kImage; }
  SUBCASE("sizes that change") { options.repertoire = &repertoire; }
  CHECK(blocks_in(compile(graph, device, {}, options)) == 0);
}

TEST_CASE("blocks: a tuning or a precompiled file leaves them as they are") {
  const DeviceFacts device = recorded_device("nvidia-h200");
  const Graph graph = inverted_residuals(1, 14);
  const Program fused = compile(graph, device, {});
  // The same layers may run apart elsewhere in a model.
  const Program apart = compile(graph, device, {}, {Precision::kFp32, {"none"}});
  TuningTable tuned, precompiled;
  for (const Launch& launch : apart.launches) {
    tuned.entries[launch.work.signature] = {launch.choice};
    precompiled.estimates[launch.work.signature] = launch.choice;
  }
  CHECK(compile(graph, device, tuned).kernels == fused.kernels);
  CHECK(compile(graph, device, precompiled).kernels == fused.kernels);
}

TEST_CASE("blocks: one plane can have an epilogue only if it just adds to the result") {
  const auto adds = [](const auto& finish) {
    Net net;
    const Value x = net.image({1, 4, 4, 8});
    const Value y = finish(net, net.convolve(x, 8), x);
    return only_adds(lower(net.giving({y}), DType::kF32).tasks.back().epilogue);
  };
  CHECK(adds([](Net& net, Value y, Value x) {
    return net.apply(Fn::kAdd, {net.relu(x), net.biased(y)});
  }));
  CHECK_FALSE(adds([](Net& net, Value y, Value) { return net.biased(net.relu(y)); }));
  CHECK_FALSE(adds([](Net& net, Value y, Value) { return net.apply(Fn::kAdd, {y, y}); }));
  CHECK_FALSE(adds([](Net& net, Value y, Value x) { return net.apply(Fn::kSub, {x, y}); }));
}

}  // namespace clpace::testing
