#include <doctest/doctest.h>

#include "graphs.h"
#include "lowering/epilogue_fusion.h"
#include "lowering/producer_fusion.h"

namespace clpace::testing {
namespace {

std::vector<Fn> functions_of(const Epilogue& epilogue) {
  std::vector<Fn> functions;
  for (const Epilogue::Term& term : epilogue.terms) {
    if (term.kind == Epilogue::Term::Kind::kApply) functions.push_back(term.fn);
  }
  return functions;
}

}  // namespace

TEST_CASE("lowering: bias, residual and activation are one epilogue") {
  Net net;
  const Value x = net.image({1, 6, 6, 8});
  const Value sum = net.apply(Fn::kAdd, {net.biased(net.convolve(x, 8, 3)), x});
  const Lowered lowered = lower(net.giving({net.relu(sum)}), DType::kF32);
  REQUIRE(lowered.tasks.size() == 1);
  const Task& task = lowered.tasks[0];
  CHECK(task.as<op::Conv>());
  CHECK(functions_of(task.epilogue) == std::vector{Fn::kAdd, Fn::kAdd, Fn::kMax});
  CHECK(task.epilogue.operands.size() == 2);
  CHECK(lowered.tensors[task.output.tensor].role == Tensor::Role::kOutput);
}

TEST_CASE("lowering: a result with two readers reaches memory, in the precision asked for") {
  Net net;
  const Value shared = net.convolve(net.image({1, 6, 6, 8}), 8);
  const Lowered lowered =
      lower(net.giving({net.relu(shared), net.convolve(shared, 4)}), DType::kF16);
  REQUIRE(lowered.tasks.size() == 3);
  const Tensor& between = lowered.tensors[lowered.tasks[0].output.tensor];
  CHECK(between.format.type == DType::kF16);
  CHECK(between.bytes == 6 * 6 * 8 * 2);
  CHECK(between.first_launch == 0);
  CHECK(between.last_launch == 2);
  CHECK(lowered.tasks[2].output.format.type == DType::kF32);
}

TEST_CASE("lowering: an epilogue reads a bounded number of tensors") {
  Net net;
  Value sum = net.image({8});
  for (int i = 0; i < 3 * kMaxEpilogueTensors; ++i)
    sum = net.apply(Fn::kAdd, {sum, net.image({8})});
  const Lowered lowered = lower(net.giving({sum}), DType::kF32);
  CHECK(lowered.tasks.size() == 4);
  for (const Task& task : lowered.tasks)
    CHECK(task.epilogue.operands.size() <= kMaxEpilogueTensors);
}

TEST_CASE("lowering: the parts of a concatenation are written in place") {
  Net net;
  const Value x = net.image({1, 6, 6, 8});
  const Value joined = net.concat({net.convolve(x, 4), net.convolve(x, 12, 5)}, 3);
  const Lowered lowered = lower(net.giving({joined}), DType::kF32);
  REQUIRE(lowered.tasks.size() == 2);
  CHECK(lowered.tasks[0].output.tensor == lowered.tasks[1].output.tensor);
  CHECK(lowered.tasks[1].output.view.offset == 4);
  CHECK(lowered.tasks[1].output.view.strides == Shape{576, 96, 16, 1});
}

TEST_CASE("lowering: a slice of a transpose is only a view") {
  Net net;
  const Value part = net.slice(net.transpose(net.image({4, 6}), {1, 0}), {5, 1}, {-2, 1}, {3, 2});
  const Lowered lowered = lower(net.giving({net.relu(part)}), DType::kF32);
  REQUIRE(lowered.tasks.size() == 1);
  CHECK(lowered.tasks[0].epilogue.operands.at(0).view.offsets() == Shape{11, 17, 9, 15, 7, 13});
}

TEST_CASE("producer fusion: a depthwise convolution becomes the next one's prologue") {
  Net net;
  const Value produced = net.relu(net.depthwise(net.image({1, 6, 6, 8})));
  std::vector<Value> results;
  bool pays = true;
  size_t launches = 2;
  SUBCASE("where that pays") {
    results = {net.convolve(produced, 4)};
    launches = 1;
  }
  SUBCASE("but not where it does not") {
    results = {net.convolve(produced, 4)};
    pays = false;
  }
  SUBCASE("nor of a window") { results = {net.convolve(produced, 4, 3)}; }
  SUBCASE("nor if it is an output") { results = {produced, net.convolve(produced, 4)}; }
  Lowered lowered = lower(net.giving(results), DType::kF32);
  const int between = lowered.tasks[0].output.tensor;
  fuse_producers(lowered, [&](const Task&) { return pays; });
  CHECK(lowered.tasks.size() == launches);
  CHECK(lowered.tasks.back().prologue.size() == 2 - launches);
  CHECK((lowered.tensors[between].first_launch < 0) == (launches == 1));
}

}  // namespace clpace::testing
