#include <doctest/doctest.h>

#include "compiler/repertoire.h"
#include "graph/fold_memo.h"
#include "graphs.h"

namespace clpace::testing {
namespace {

constexpr int64_t kWidth = 64;

// Attention that cannot be fused, as its softmax is an output. It has a constant that follows from
// the length, in the epilogue of a product with weights.
Graph attention(int64_t length) {
  Net net;
  const Value x = net.image({length, kWidth});
  const Value matrix = net.weights({kWidth, kWidth});
  const Value keys = net.apply(Fn::kAdd, {net.matmul(x, matrix), net.weights({length, kWidth})});
  const Value scores = net.matmul(x, net.transpose(keys, {1, 0}));
  const Value masked = net.apply(Fn::kAdd, {scores, net.weights({length, length})});
  const Value shares = net.normalize(masked, {op::Normalize::Kind::kSoftmax}, {1});
  return net.giving({net.matmul(shares, x), shares});
}

std::set<std::string> packed_weights(const Program& program) {
  std::set<std::string> keys;
  for (const Weights& weights : program.weights) {
    if (weights.parts[0].packing.layout != Packing::Layout::kDense) keys.insert(weights.key);
  }
  return keys;
}

}  // namespace

TEST_CASE("lengths: with a repertoire, kernels and packed weights are the same for all") {
  for (const char* name : {"intel-cpu", "mali-g610-rusticl", "adreno-660-rusticl", "nvidia-h200"}) {
    INFO(name);
    const DeviceFacts device = recorded_device(name);
    Repertoire repertoire;
    CompileOptions options;
    options.repertoire = &repertoire;
    const Program first = compile(attention(32), device, {}, options);
    CHECK(packed_weights(first).size() == 1);
    for (const int64_t length : {2, 3, 5, 6, 63, 64, 201}) {
      INFO(length);
      const Program next = compile(attention(length), device, {}, options);
      CHECK((next.kernels == first.kernels));
      CHECK(packed_weights(next) == packed_weights(first));
    }
  }
}

TEST_CASE("lengths: a tuning carries to lengths near its own") {
  const DeviceFacts device = recorded_device("nvidia-h200");
  const std::string tuned = "direct tile_rows=1 tile_columns=4 row_items=32 column_items=2 split=1";
  TuningTable tuning;
  tuning.entries[compile(attention(128), device, {}).launches[0].work.signature] = {tuned};
  const auto first_choice = [&](int64_t length) {
    Repertoire repertoire;
    CompileOptions options;
    options.repertoire = &repertoire;
    return compile(attention(length), device, tuning, options).launches[0].choice;
  };
  CHECK(first_choice(51) == tuned);
  CHECK(first_choice(300) == tuned);
  CHECK(first_choice(600) != tuned);
}

TEST_CASE("lengths: a far better kernel is wished for, and used once that is granted") {
  const DeviceFacts device = recorded_device("nvidia-h200");
  Repertoire repertoire;
  CompileOptions options;
  options.repertoire = &repertoire;
  const auto kernels_at = [&](int64_t length) {
    Net net;
    const Value product = net.matmul(net.image({length, 512}), net.weights({512, 512}));
    return compile(net.giving({product}), device, {}, options).kernels;
  };
  const std::vector<std::string> first = kernels_at(4);
  CHECK((kernels_at(9) == first));
  CHECK(repertoire.wishes.empty());
  CHECK((kernels_at(4000) == first));
  REQUIRE(repertoire.wishes.size() == 1);
  repertoire.wishes[0].grant();
  CHECK((kernels_at(3001) == std::vector{repertoire.wishes[0].source}));
  CHECK((kernels_at(5) == first));
}

TEST_CASE("lengths: a signature's open sizes are those of all but the weights") {
  const OpenSignature parts("fp32 matmul float32[1,7,64]* constant[1,64,32] -> float32[1,7,32]");
  CHECK(parts.rest == "fp32 matmul float32[1,n,n] constant[1,64,32] -> float32[1,n,n]");
  CHECK(parts.sizes == std::vector<int64_t>{1, 7, 64, 1, 7, 32});
}

TEST_CASE("lengths: weights are converted once, and no conversion is taken for another") {
  const std::vector<float> numbers(element_count({256, 256}), 3);
  const auto scaled = [&](Fn fn, float by) {
    Builder builder;
    const Value weights =
        builder.constant(Constant::borrow(DType::kF32, {256, 256}, numbers.data()));
    return builder.known(builder.apply(fn, {weights, builder.scalar(by)})).value_or(Constant());
  };
  FoldMemo memo;
  const auto in_scope = [&](Fn fn, float by) {
    const FoldMemo::Scope scope(memo);
    return scaled(fn, by);
  };
  const Constant first = in_scope(Fn::kMul, 2);
  CHECK(in_scope(Fn::kMul, 2).storage == first.storage);
  CHECK(scaled(Fn::kMul, 2).storage != first.storage);
  CHECK(in_scope(Fn::kMul, 4).floats()[0] == 12);
  CHECK(in_scope(Fn::kAdd, 2).floats()[0] == 5);
  in_scope(Fn::kAdd, 2);
  CHECK(first.storage.use_count() == 1);
}

}  // namespace clpace::testing
