// Which tensors and weights lie in 8 bits, and which in images.
#include <doctest/doctest.h>

#include <cmath>

#include "base/text.h"
#include "graphs.h"
#include "lowering/quantization.h"
#include "lowering/storage.h"

namespace clpace::testing {
namespace {

Value with(Net& net, Fn fn, Value x, float number) {
  return net.apply(fn, {x, net.scalar(number)});
}

Value steps(Net& net, const Shape& shape) {
  return with(net, Fn::kSub, net.cast(net.input(DType::kU8, shape), DType::kF32), 3);
}

std::string levels(const Net& net, Value x) {
  const std::optional<Levels> known = net.node(x).levels;
  return known ? cat(known->low, " to ", known->high, " by ", known->scale) : "none";
}

// The task that multiplies bytes by a matrix with two columns.
Task product_with(const std::vector<float>& weights) {
  Net net;
  const auto depth = static_cast<int64_t>(weights.size() / 2);
  const Value matrix = net.constant(Constant::of({depth, 2}, weights));
  return lower(net.giving({net.matmul(steps(net, {5, depth}), matrix)}), DType::kF32).tasks.back();
}

}  // namespace

TEST_CASE("levels: they follow whole shifts, one scale, and moves") {
  Net net;
  const Value x = steps(net, {1, 4, 4, 8});
  const Value real = with(net, Fn::kMul, x, 0.5F);
  CHECK(levels(net, x) == "-3 to 252 by 1");
  CHECK(levels(net, net.relu(real)) == "0 to 252 by 0.5");
  CHECK(levels(net, net.transpose(real, {0, 3, 1, 2})) == "-3 to 252 by 0.5");
  CHECK(levels(net, net.concat({x, with(net, Fn::kAdd, x, 9)}, 3)) == "-3 to 261 by 1");
  CHECK(levels(net, net.pad(with(net, Fn::kAdd, x, 9), {0, 1, 0, 0}, {0, 0, 0, 0})) ==
        "0 to 261 by 1");

  for (const Value unknown :
       {with(net, Fn::kAdd, x, 0.5F), with(net, Fn::kMul, x, -1), with(net, Fn::kMul, x, NAN),
        with(net, Fn::kMul, real, 3), net.relu6(real), net.apply(Fn::kSub, {net.scalar(1.0F), x}),
        net.concat({x, real}, 3), net.pad(x, {0, 1, 0, 0}, {0, 0, 0, 0}, 0.5F),
        net.relu6(net.apply(Fn::kRoundHalfEven, {net.image({4})}))}) {
    CHECK(levels(net, unknown) == "none");
  }
}

TEST_CASE("levels: a byte holds them and zero, or they stay floats") {
  const auto zero_point = [](int low, int high) {
    const Format format = byte_format({1, low, high}).value_or(Format{});
    return format.quantization ? std::optional(format.quantization->zero_point) : std::nullopt;
  };
  CHECK(zero_point(-128, 127) == 0);
  CHECK(zero_point(0, 255) == -128);
  CHECK(zero_point(-255, 0) == 127);
  CHECK_FALSE(zero_point(1, 256));
  CHECK_FALSE(zero_point(-128, 128));
}

TEST_CASE("levels: a term of a quantized sum is never a half, though its steps may be") {
  Net net;
  const Value x = steps(net, {1, 4, 4, 8});
  const Value term = with(net, Fn::kMul, steps(net, {8}), 2000);
  const Value sum = net.apply(Fn::kAdd, {x, with(net, Fn::kMul, term, -1)});
  net.promise_levels(sum, {1, 0, 255});
  const Graph graph = net.giving({net.convolve(x, 8), sum});
  const auto scratch_types = [](const Lowered& lowered) {
    std::multiset<DType> types;
    for (const Tensor& tensor : lowered.tensors) {
      if (tensor.role == Tensor::Role::kScratch) types.insert(tensor.format.type);
    }
    return types;
  };
  CHECK(scratch_types(lower(graph, DType::kF16)) == std::multiset{DType::kI8, DType::kF32});
  CHECK(scratch_types(lower_without_bytes(graph, DType::kF16)) ==
        std::multiset{DType::kF16, DType::kF32});
}

TEST_CASE("weights: a scale is factored out of each column") {
  const Task task = product_with({6 * 0.013F, 0, -127 * 0.013F, 0, 35 * 0.013F, 0});
  const Constant none = Constant::of({}, std::vector{NAN});
  CHECK(task.inputs[1].format.type == DType::kI8);
  CHECK(task.inputs[1].constant.value_or(none).floats() ==
        std::vector<float>{6, 0, -127, 0, 35, 0});
  const Operand& scales = task.epilogue.operands.at(task.epilogue.result_scales.value_or(9));
  CHECK(scales.constant.value_or(none).floats()[0] == doctest::Approx(0.013F));

  const Task whole = product_with({-200, 2, 55, 4});
  CHECK(whole.inputs[1].format.type == DType::kI8);
  CHECK_FALSE(whole.epilogue.result_scales);
}

TEST_CASE("weights: those that bytes cannot hold stay as they are") {
  for (const std::vector<float>& weights : {std::vector<float>{0.5F, 1, 0.70711F, 2},
                                            {0.5F, 1, 128, 2},
                                            {-200, 1, 56, 2},
                                            {0.5F, 1, INFINITY, 2},
                                            {1, 1, -INFINITY, 2}}) {
    const Task task = product_with(weights);
    CHECK(task.inputs[1].format.type == DType::kF32);
    CHECK(task.inputs[1].constant.value_or(Constant{}).floats() == weights);
    CHECK_FALSE(task.epilogue.result_scales);
  }
}

TEST_CASE("images: they hold inner floats that are written in whole quads, and that fit") {
  const auto storage_between = [](int64_t channels, int64_t groups, int64_t max_lines) {
    Net net;
    const Value inner = net.convolve(net.image({1, 16, 16, 8}), channels, 1, 1, groups);
    Lowered lowered = lower(net.giving({net.convolve(inner, 8)}), DType::kF32);
    store_in_images(lowered, max_lines);
    CHECK(lowered.tasks[0].inputs[0].format.storage == Storage::kBuffer);
    CHECK(lowered.tasks[1].output.format.storage == Storage::kBuffer);
    return lowered.tasks[1].inputs[0].format.storage;
  };
  CHECK(storage_between(12, 1, 3) == Storage::kImage);
  CHECK(storage_between(12, 1, 2) == Storage::kBuffer);
  CHECK(storage_between(12, 2, 3) == Storage::kBuffer);
  CHECK(storage_between(10, 1, 3) == Storage::kBuffer);
}

}  // namespace clpace::testing
