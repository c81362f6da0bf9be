#include <doctest/doctest.h>

#include <cmath>

#include "base/text.h"
#include "graph/fingerprint.h"
#include "graphs.h"
#include "lowering/precision.h"

namespace clpace::testing {
namespace {

using Norm = op::Normalize::Kind;
constexpr int64_t kWidth = 16;

Value dense(Net& net, Value x, float size = 0.25F) {
  std::vector<float> values(net.shape(x).back() * kWidth);
  for (size_t i = 0; i < values.size(); ++i) values[i] = size * std::sin(1.0F + i);
  return net.matmul(x, net.constant(Constant::of({net.shape(x).back(), kWidth}, values)));
}

// What `subject`, the result of a product, gets when `use` follows it and a product follows that.
template <typename Use>
Treatment treatment_before(const Use& use, float weight_size = 0.25F) {
  Net net;
  const Value subject = dense(net, net.image({kWidth, kWidth}), weight_size);
  return choose_treatments(net.giving({dense(net, use(net, subject))}), {})[subject];
}

auto applying(Fn fn) {
  return [fn](Net& net, Value x) { return net.apply(fn, {x}); };
}

Program compile_for(const std::string& device, const Graph& graph,
                    Precision precision = Precision::kFp16, const Findings& findings = {}) {
  CompileOptions options{precision};
  options.findings = findings;
  return compile(graph, recorded_device(device), {}, options);
}

Graph two_layers() {
  Net net;
  return net.giving({dense(net, dense(net, net.image({64, kWidth})))});
}

int count(const Program& program, Watch::Kind kind) {
  return std::count_if(program.watches.begin(), program.watches.end(),
                       [&](const Watch& watch) { return watch.kind == kind; });
}

}  // namespace

TEST_CASE("precision: a forgiving consumer leaves a product in half, and watched") {
  const auto gate = [](Net& net, Value x) {
    return net.apply(Fn::kMul, {x, net.apply(Fn::kSigmoid, {x})});
  };
  const auto relu = [](Net& net, Value x) { return net.relu(x); };
  for (const Treatment& it : {treatment_before(gate), treatment_before(relu)}) {
    CHECK(cat(it.wide_storage, it.wide_arithmetic) == "");
    CHECK(it.is_store_watched);
    CHECK_FALSE(it.limit);
  }
}

TEST_CASE("precision: a sensitive consumer widens what leads to it") {
  CHECK(treatment_before(applying(Fn::kLog)).wide_arithmetic == "it feeds a logarithm");
  CHECK(treatment_before(applying(Fn::kRsqrt)).wide_arithmetic == "it feeds a divisor");
  CHECK(treatment_before(applying(Fn::kFloor)).wide_storage == "it feeds a function with steps");
  const auto index = [](Net& net, Value x) {
    return net.cast(net.cast(x, DType::kI32), DType::kF32);
  };
  CHECK(treatment_before(index).wide_arithmetic == "it becomes an integer");
}

TEST_CASE("precision: what amplifies large values puts a limit on them") {
  const auto softmax = [](Net& net, Value x) { return net.normalize(x, {Norm::kSoftmax}, {1}); };
  CHECK(treatment_before(softmax).limit.value_or(INFINITY) <= 128);
  CHECK(treatment_before(applying(Fn::kExp)).limit == 16);
}

TEST_CASE("precision: weights that a half would flush or overflow stay in fp32") {
  const auto nothing = [](Net&, Value x) { return x; };
  CHECK(treatment_before(nothing, 1e-6F).wide_arithmetic == "its weights are tiny");
  CHECK(treatment_before(nothing, 1e5F).wide_arithmetic == "its weights are too large");
}

TEST_CASE("precision: squares and large whole numbers are stored in fp32, unless bounded") {
  Net net;
  const Value x = net.image({kWidth, kWidth});
  const Value bounded = net.apply(Fn::kTanh, {x});
  const Value squares = net.apply(Fn::kMul, {x, x});
  const Value small_squares = net.apply(Fn::kMul, {bounded, bounded});
  const Value ids = net.cast(net.input(DType::kI32, {kWidth, kWidth}), DType::kF32);
  const Value bytes = net.cast(net.input(DType::kU8, {kWidth, kWidth}), DType::kF32);
  const Treatments all =
      choose_treatments(net.giving({dense(net, squares), dense(net, small_squares), dense(net, ids),
                                    dense(net, bytes)}),
                        {});
  CHECK(all[squares].wide_storage == "it is made of squares");
  CHECK(all[ids].wide_storage == "it may hold whole numbers above 2,048");
  CHECK(cat(all[small_squares].wide_storage, all[bytes].wide_storage) == "");
}

TEST_CASE("precision: a transformer's layer keeps nothing in fp32") {
  Net net;
  const Value x = dense(net, net.image({kWidth, kWidth}));
  const Value scores = net.matmul(dense(net, x, 0.1F), net.transpose(dense(net, x, 0.2F), {1, 0}));
  const Value masked = net.apply(Fn::kAdd, {scores, net.image({1, kWidth})});
  const Value mixed = net.matmul(net.normalize(masked, {Norm::kSoftmax}, {1}), dense(net, x));
  const Value normed =
      net.normalize(net.apply(Fn::kAdd, {x, mixed}), {Norm::kStandardize, 1e-5F}, {1});
  const Program program = compile_for("nvidia-h200", net.giving({dense(net, normed)}));
  CHECK(program.widenings.empty());
}

TEST_CASE("guard: a finding widens its value in the next program") {
  const Program first = compile_for("mali-g610-rusticl", two_layers());
  REQUIRE(first.watches.size() == 1);
  const Findings findings{{{first.watches[0].fingerprint, Finding::Cause::kOverflow}}};
  const Program next = compile_for("mali-g610-rusticl", two_layers(), Precision::kFp16, findings);
  CHECK(next.watches.empty());
  CHECK(next.widenings.at(0).reason == "it overflowed in a run");
  CHECK(starts_with(next.launches.at(1).work.signature, "fp32"));
}

TEST_CASE("guard: fingerprints tell weights apart, and not sizes") {
  const auto fingerprint = [](int64_t rows, float size) {
    Net net;
    return fingerprint_of(net.giving({dense(net, net.image({rows, kWidth}), size)}));
  };
  CHECK(fingerprint(3, 1) == fingerprint(9, 1));
  CHECK(fingerprint(3, 1) != fingerprint(3, 2));
}

TEST_CASE("guard: whatever rounds floats or sums in half is watched") {
  const Program fast = compile_for("mali-g610-rusticl", two_layers(), Precision::kFp16Fast);
  CHECK(count(fast, Watch::Kind::kPixels) == 1);
  CHECK(count(fast, Watch::Kind::kSums) == 2);

  CompileOptions options{Precision::kFp16, {"tensor_core"}};
  const Program cores = compile(two_layers(), recorded_device("nvidia-h200"), {}, options);
  CHECK(cores.launches.at(0).variant == "tensor_core");
  CHECK(count(cores, Watch::Kind::kPixels) == 1);
  CHECK(count(cores, Watch::Kind::kStore) == 1);
  CHECK(compile_for("nvidia-h200", two_layers(), Precision::kFp32).guard_tensor == -1);
}

TEST_CASE("guard: on a discrete GPU it takes no argument and no transfer of its own") {
  const Program program = compile_for("nvidia-h200", two_layers());
  const MemoryPlan& memory = program.memory;
  for (const Launch& launch : program.launches) {
    for (const auto& [kind, index] : launch.memory) {
      CHECK((kind != Binding::Kind::kTensor || index != program.guard_tensor));
    }
  }
  const MemoryPlan::Slot flags = memory.place_of(program.guard_tensor);
  const MemoryPlan::Arena& inputs = memory.arenas[memory.slots[0].arena];
  CHECK(flags.arena == memory.slots[1].arena);
  CHECK(inputs.host == flags.arena);
  CHECK(inputs.start == flags.offset);
  CHECK(memory.place_of(0).offset >= flags.offset + program.tensors[program.guard_tensor].bytes);
}

TEST_CASE("guard: tiny values need healthy company, and infinite sums infinite terms") {
  const std::vector<Watch> watches = {{Watch::Kind::kStore, 7, {3}, 0},
                                      {Watch::Kind::kSums, 8, {3, -1}, 1}};
  const auto blamed = [&](Watch::Flags store, Watch::Flags sums) {
    std::vector<int> values;
    for (const Alarm& alarm : alarms_of(watches, {store, sums})) values.push_back(alarm.value);
    return values;
  };
  const Watch::Flags not_finite{0, 0, 0, 1};
  CHECK(blamed({1, 1}, {}).empty());
  CHECK(blamed({1, 0}, {}) == std::vector{7});
  CHECK(blamed({}, not_finite) == std::vector{8});
  CHECK(blamed(not_finite, not_finite).empty());
  CHECK(blamed({0, 0, 1}, not_finite) == std::vector{7});
}

}  // namespace clpace::testing
