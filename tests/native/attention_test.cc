#include <doctest/doctest.h>

#include <set>

#include "compose/attention.h"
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

TEST_CASE("attention: on any GPU, all lengths above one share a kernel that fits its registers") {
  for (const char* device : {"nvidia-h200", "mali-g76-rusticl", "adreno-660-rusticl"}) {
    std::set<std::string> sources;
    for (const int64_t tokens : {2, 7, 64, 1001}) {
      const Program program = compiled(encoder(tokens), device, Precision::kFp32);
      REQUIRE(program.launches.size() == 3);
      const Launch& launch = program.launches[1];
      CHECK(launch.variant == "attention");
      CHECK(launch.group_size >= 64);
      CHECK(launch.registers <= recorded_device(device).family.registers);
      sources.insert(program.kernels[launch.kernel]);
    }
    CHECK(sources.size() == 1);
  }
}

TEST_CASE("attention: a norm stays apart from a large product, and from tensor cores") {
  const auto last = [](int64_t width, Precision precision) {
    return compiled(encoder(9, width), "nvidia-h200", precision).launches.back().variant;
  };
  CHECK(last(256, Precision::kFp32) == "product_norm");
  CHECK(last(512, Precision::kFp32) == "normalize");
  CHECK(last(256, Precision::kFp16) == "normalize");
}

}  // namespace clpace::testing
