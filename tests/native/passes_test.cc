#include "passes/passes.h"

#include <doctest/doctest.h>

#include <cmath>

#include "graphs.h"

namespace clpace::testing {
namespace {

using Norm = op::Normalize::Kind;

Value divided_by_root_mean_square(Net& net, Value x, int axis) {
  const Value mean = net.reduce(net.apply(Fn::kMul, {x, x}), op::Reduce::Kind::kMean, {axis}, true);
  return net.apply(Fn::kDiv,
                   {x, net.apply(Fn::kSqrt, {net.apply(Fn::kAdd, {mean, net.scalar(0.5F)})})});
}

}  // namespace

TEST_CASE("recognize_norms: a spelled-out norm becomes one node") {
  Net net;
  const Value x = net.image({2, 5, 8});
  Value centred = x;
  Norm expected = Norm::kRootMeanSquare;
  SUBCASE("root mean square") {}
  SUBCASE("layer norm") {
    centred = net.apply(Fn::kSub, {x, net.reduce(x, op::Reduce::Kind::kMean, {-1}, true)});
    expected = Norm::kStandardize;
  }
  const Graph graph = recognize_norms(net.giving({divided_by_root_mean_square(net, centred, -1)}));
  const Node& result = graph[graph.outputs[0]];
  REQUIRE(result.as<op::Normalize>());
  CHECK(result.as<op::Normalize>()->kind == expected);
  CHECK(result.as<op::Normalize>()->epsilon == 0.5F);
  CHECK(result.operands == graph.inputs);
  CHECK(all<op::Reduce>(graph).empty());
}

TEST_CASE("recognize_norms: a mean along another axis is left alone") {
  Net net;
  const Value result = divided_by_root_mean_square(net, net.image({2, 5, 8}), 1);
  CHECK(all<op::Normalize>(recognize_norms(net.giving({result}))).empty());
}

TEST_CASE("sink_reindexing: a channels-first chain keeps only its outer transposes") {
  Net net;
  Value x = net.image({1, 8, 6, 6});
  for (int layer = 0; layer < 3; ++layer) {
    x = net.relu(net.transpose(net.convolve(net.transpose(x, {0, 2, 3, 1}), 8), {0, 3, 1, 2}));
  }
  const Graph before = net.giving({x});
  const Graph after = sink_reindexing(before);
  CHECK(all<op::Transpose>(before).size() == 6);
  CHECK(all<op::Transpose>(after).size() == 2);
  CHECK(after[after.outputs[0]].shape == Shape{1, 8, 6, 6});
}

TEST_CASE("sink_reindexing: an axis follows the transpose that it passes") {
  Net net;
  const Value moved = net.transpose(net.image({2, 3, 4}), {2, 0, 1});
  const Graph graph =
      sink_reindexing(net.giving({net.reduce(moved, op::Reduce::Kind::kSum, {0}, true)}));
  const Node reduction = all<op::Reduce>(graph).at(0);
  CHECK(reduction.operands == graph.inputs);
  CHECK(reduction.as<op::Reduce>()->axes == Axes{2});
  CHECK(graph[graph.outputs[0]].shape == Shape{1, 2, 3});
}

TEST_CASE("sink_reindexing: pixels become tokens without a transpose") {
  Net net;
  const Value planes = net.transpose(net.convolve(net.image({2, 3, 5, 4}), 8), {0, 3, 1, 2});
  const Value tokens = net.transpose(net.relu(net.reshape(planes, {2, 8, 15})), {0, 2, 1});
  const Graph graph = sink_reindexing(net.giving({net.biased(tokens)}));
  CHECK(all<op::Transpose>(graph).empty());
  CHECK(graph[graph.outputs[0]].shape == Shape{2, 15, 8});
}

TEST_CASE("sink_reindexing: a transpose does not spread along residuals") {
  Net net;
  Value x = net.transpose(net.image({1, 8, 5}), {0, 2, 1});
  for (int layer = 0; layer < 3; ++layer) {
    x = net.apply(Fn::kAdd, {x, net.biased(net.matmul(x, net.weights({8, 8})))});
  }
  CHECK(all<op::Transpose>(sink_reindexing(net.giving({x}))).size() == 1);
}

TEST_CASE("fold_padding: a convolution's window takes the padding and its value") {
  Net net;
  const Value padded = net.pad(net.image({1, 6, 6, 4}), {0, 1, 2, 0}, {0, 3, 4, 0}, 7);
  Graph graph = net.giving({net.convolve(padded, 4)});
  fold_padding(graph);
  CHECK(all<op::Pad>(graph).empty());
  const op::Conv conv = *all<op::Conv>(graph).at(0).as<op::Conv>();
  const auto& [y, x] = conv.window;
  CHECK(Shape{y.pad_before, x.pad_before, y.pad_after, x.pad_after} == Shape{1, 2, 3, 4});
  CHECK(conv.pad_value == 7);
}

TEST_CASE("fold_padding: padding that a window cannot stand for stays") {
  Net net;
  const Value x = net.image({1, 6, 6, 4});
  const Shape around = {0, 1, 1, 0};
  const op::Pool maximum{op::Pool::Kind::kMax, {op::Slide{2}, op::Slide{2}}};
  Value result = 0;
  size_t pads = 1;
  SUBCASE("of channels") { result = net.convolve(net.pad(x, {0, 0, 0, 0}, {0, 0, 0, 4}), 4); }
  SUBCASE("of another value") { result = net.convolve(net.pad(x, around, around, 7), 4, 3); }
  SUBCASE("that could be the maximum") { result = net.pool(net.pad(x, around, around), maximum); }
  SUBCASE("but not one that never is") {
    result = net.pool(net.pad(x, around, around, -INFINITY), maximum);
    pads = 0;
  }
  Graph graph = net.giving({result});
  fold_padding(graph);
  CHECK(all<op::Pad>(graph).size() == pads);
}

TEST_CASE("merge_siblings: a fire module's two branches become one convolution") {
  Net net;
  const Value x = net.image({1, 6, 6, 8});
  const Value narrow = net.relu(net.biased(net.convolve(x, 16)));
  const Value wide = net.relu(net.biased(net.convolve(x, 20, 3)));
  const Value joined = net.concat({narrow, wide}, 3);

  SUBCASE("with the pointwise weights in the middle tap") {
    const Graph graph = merge_siblings(net.giving({joined}));
    REQUIRE(all<op::Conv>(graph).size() == 1);
    const Node merged = all<op::Conv>(graph)[0];
    CHECK(merged.as<op::Conv>()->pointwise_channels == 16);
    const std::vector<float> filter =
        graph[merged.operands[1]].constant.value_or(Constant{}).floats();
    constexpr size_t kTap = size_t{8} * 36;
    REQUIRE(filter.size() == 9 * kTap);
    CHECK(filter[0] == 0);
    CHECK(filter[4 * kTap] == 0.25F);
    CHECK(all<op::Concat>(graph).empty());
  }
  SUBCASE("unless something else reads a branch") {
    CHECK(all<op::Conv>(merge_siblings(net.giving({joined, wide}))).size() == 2);
  }
}

TEST_CASE("spread_scales: a scale is formed for each element, if it would take a launch") {
  Net net;
  const Value x = net.image({3, 8});
  const auto shape_of_scale = [&](Value number) {
    const Value scale = net.apply(Fn::kMul, {net.broadcast(net.scalar(0.5F), {8}), number});
    const Graph graph = spread_scales(net.giving({net.apply(Fn::kMul, {x, scale})}));
    return graph[graph[graph.outputs.back()].operands[1]].shape;
  };
  SUBCASE("as with an input") { CHECK(shape_of_scale(net.image({1})) == Shape{3, 8}); }
  SUBCASE("but not with a number that a launch computes") {
    CHECK(shape_of_scale(net.reduce(x, op::Reduce::Kind::kMax, {0, 1}, false)) == Shape{1, 8});
  }
}

}  // namespace clpace::testing
