#include <doctest/doctest.h>

#include <set>

#include "compiler/repertoire.h"
#include "compose/attention.h"
#include "graph/formulas.h"
#include "graphs.h"
#include "passes/passes.h"

namespace clpace::testing {
namespace {

using Norm = op::Normalize::Kind;

// A post-norm block with a padding mask, spelled out.
Graph encoder(int64_t tokens, int64_t width = 256) {
  Net net;
  const Value x = net.image({1, tokens, width});
  const auto dense = [&](Value y) {
    return net.biased(net.matmul(y, net.weights({width, width})));
  };
  const auto heads = [&] { return compose::split_heads(net, dense(x), 4); };
  const Value queries = heads();
  const Value scores = net.matmul(queries, net.transpose(heads(), {0, 1, 3, 2}));
  const Value masked = net.apply(Fn::kAdd, {scores, net.image({1, 1, 1, tokens})});
  const Value shares = net.normalize(masked, {Norm::kSoftmax}, {-1});
  const Value mixed = compose::join_heads(net, net.matmul(shares, heads()));
  const Value total = net.apply(Fn::kAdd, {dense(mixed), x});
  return net.giving({net.normalize(total, {Norm::kStandardize, 1e-5F}, {-1})});
}

Program compiled(const Graph& graph, const std::string& device, Precision precision) {
  CompileOptions options;
  options.precision = precision;
  return compile(graph, recorded_device(device), {}, options);
}

}  // namespace

TEST_CASE("attention: the passes leave one projection before it, and one after") {
  const Graph graph = optimize(encoder(9));
  CHECK(all<op::Attention>(graph).size() == 1);
  const std::vector<Node> products = all<op::MatMul>(graph);
  REQUIRE(products.size() == 2);
  CHECK(products[0].shape == Shape{1, 9, 768});
}

TEST_CASE(
    "attention: on a mobile GPU, all lengths above one share a kernel that fits its registers") {
  for (const char* device : {"mali-g76-rusticl", "adreno-660-rusticl"}) {
    std::set<std::string> sources;
    for (const int64_t tokens : {2, 7, 64, 1001}) {
      const Program program = compiled(encoder(tokens), device, Precision::kFp32);
      REQUIRE(program.launches.size() >= 3);
      const Launch& launch = program.launches[1];
      CHECK(launch.variant == "attention");
      CHECK(launch.group_size >= 64);
      CHECK(launch.registers <= recorded_device(device).family.registers);
      sources.insert(program.kernels[launch.kernel]);
    }
    CHECK(sources.size() == 1);
  }
}

TEST_CASE("attention: a large GPU takes register tiles, or tensor cores for halves") {
  const auto variant = [](int64_t tokens, int64_t width, Precision precision) {
    return compiled(encoder(tokens, width), "nvidia-h200", precision).launches[1].variant;
  };
  for (const int64_t tokens : {128, 197, 1500}) {
    CHECK(variant(tokens, 256, Precision::kFp32) == "flash_tiles");
    CHECK(variant(tokens, 256, Precision::kFp16) == "flash_mma");
  }
  CHECK(variant(197, 160, Precision::kFp16) == "flash_tiles");
  CHECK(variant(197, 1024, Precision::kFp16) == "attention");
  CHECK(variant(1, 256, Precision::kFp32) == "decoding");
}

TEST_CASE("attention: on a GPU, a token's attention extends the cache, at any length") {
  const auto variants = [](const char* device) {
    Repertoire repertoire;
    CompileOptions options;
    options.repertoire = &repertoire;
    Formulas formulas;
    const Size past = formulas.given(64, true, "past");
    const Program program = formulas.recording(
        [&] { return compile(decoder_layer(1, past), recorded_device(device), {}, options); });
    std::multiset<std::string> names;
    for (const Launch& launch : program.launches) names.insert(launch.variant);
    return names;
  };
  for (const char* device : {"nvidia-h200", "mali-g76-rusticl", "adreno-660-rusticl"}) {
    CHECK(variants(device).count("decoding") == 1);
    CHECK(variants(device).count("map") == 0);
  }
  CHECK(variants("nvidia-h200").size() == 4);
  CHECK(variants("intel-cpu").count("map") == 4);
}

TEST_CASE("attention: a norm joins the product before it only where launches dominate") {
  const auto last = [](const char* device, int64_t tokens, int64_t width) {
    return compiled(encoder(tokens, width), device, Precision::kFp32).launches.back().variant;
  };
  CHECK(last("nvidia-h200", 9, 128) == "product_norm");
  CHECK(last("nvidia-h200", 128, 384) == "product_norm");
  CHECK(last("nvidia-h200", 16384, 128) == "normalize");
  CHECK(last("nvidia-h200", 9, 512) == "normalize");
  CHECK(last("mali-g76-rusticl", 128, 128) == "normalize");
  CHECK(last("intel-cpu", 9, 128) == "normalize");
}

TEST_CASE("attention: a plan for any length keeps the norm apart, as many rows may follow") {
  Repertoire repertoire;
  CompileOptions options;
  options.repertoire = &repertoire;
  const Program program = compile(encoder(9, 128), recorded_device("nvidia-h200"), {}, options);
  CHECK(program.launches.back().variant == "normalize");
}

// As in Swin: one mask for each head, and one for each window.
TEST_CASE("attention: constant masks are not written out for every image of a large batch") {
  const auto fused = [](int64_t images) {
    Net net;
    const auto heads = [&] { return net.image({images * 16, 4, 64, 8}); };
    const Value queries = heads();
    const Value scores = net.matmul(queries, net.transpose(heads(), {0, 1, 3, 2}));
    const Value biased = net.apply(Fn::kAdd, {scores, net.weights({4, 64, 64})});
    const Value shifted = net.apply(
        Fn::kAdd, {net.reshape(biased, {images, 16, 4, 64, 64}), net.weights({16, 1, 64, 64})});
    const Value shares =
        net.normalize(net.reshape(shifted, net.shape(scores)), {Norm::kSoftmax}, {-1});
    return all<op::Attention>(optimize(net.giving({net.matmul(shares, heads())}))).size();
  };
  CHECK(fused(2) == 1);
  CHECK(fused(300) == 0);
}

}  // namespace clpace::testing
