#include "graph/coding.h"

#include <doctest/doctest.h>

#include "base/error.h"
#include "graphs.h"

namespace clpace::testing {
namespace {

// [columns, depth] 4-bit weights in blocks of 32. No two blocks have the same scale.
Constant four_bit_rows(int64_t columns, int64_t depth, float first_scale = 1) {
  std::vector<int64_t> bytes(columns * depth / 2);
  std::iota(bytes.begin(), bytes.end(), 0);
  std::vector<float> scales(columns * depth / 32);
  std::iota(scales.begin(), scales.end(), first_scale);
  const Constant stored = Constant::of({columns * depth / 2}, bytes, DType::kU8);
  return dequantized(packed_integers(stored, 4, DType::kI8, {columns, depth}),
                     Constant::of({columns, depth / 32}, scales), std::nullopt, {1, 32});
}

Constant viewed(Constant constant, View view) {
  constant.view = std::move(view);
  return constant;
}

Graph product_of(int64_t rows, const Constant& weights) {
  Net net;
  const Value matrix = net.transpose(net.constant(weights), {1, 0});
  return net.giving({net.matmul(net.image({rows, net.shape(matrix)[0]}), matrix)});
}

}  // namespace

TEST_CASE("coding: every view gives the values that it would of a widened copy") {
  const Constant coded = four_bit_rows(6, 64);
  const std::vector<float> values = coded.floats();
  CHECK(values[2] == 1);
  CHECK(values[16] == -8);
  CHECK(values[33] == 2);
  const Constant plain = Constant::of({6, 64}, values);
  const View& whole = coded.view;
  for (const View& view :
       {whole.transposed({1, 0}), whole.sliced({1, 7}, {2, 1}, {3, 50}),
        whole.sliced({5, 63}, {-1, -3}, {6, 20}), View::dense({4, 96}), View::dense({})}) {
    CHECK(viewed(coded, view).floats() == viewed(plain, view).floats());
    CHECK(viewed(coded, view).owned().bytes() == viewed(plain, view).bytes());
  }
}

TEST_CASE("coding: blocks count only where a view follows them") {
  const Constant coded = four_bit_rows(6, 96);
  const auto along = [&](const View& view, size_t axis) {
    return block_along(viewed(coded, view), axis).value_or(0);
  };
  CHECK(along(coded.view, 1) == 32);
  CHECK(along(coded.view, 0) == 1);
  CHECK(along(coded.view.transposed({1, 0}), 0) == 32);
  CHECK(along(coded.view.sliced({2, 32}, {1, 1}, {3, 20}), 1) == 20);
  CHECK(along(coded.view.sliced({0, 16}, {1, 1}, {6, 64}), 1) == 0);
  CHECK(along(View::dense({12, 48}), 1) == 0);
}

TEST_CASE("coding: matrices that are coded alike stay coded side by side") {
  Net net;
  const auto matrix = [&](const Constant& rows) {
    return net.transpose(net.constant(rows), {1, 0});
  };
  const Constant left = four_bit_rows(3, 96);
  const Constant right = four_bit_rows(5, 96, 20);
  const Constant plain = Constant::of(right.view.shape, right.floats());
  const auto joined = [&](const Constant& second) {
    return net.known(net.concat({matrix(left), matrix(second)}, 1)).value_or(Constant{});
  };
  REQUIRE(joined(right).coding);
  CHECK(block_along(joined(right), 0) == 32);
  CHECK(joined(right).floats() == joined(plain).floats());
}

TEST_CASE("coding: sizes that do not fit are declined") {
  const Constant bytes = Constant::of({8}, std::vector<int64_t>(8), DType::kU8);
  CHECK_THROWS_AS(packed_integers(bytes, 4, DType::kU8, {3, 6}), Unsupported);
  const Constant scales = Constant::of({2, 3}, std::vector<float>(6));
  const Constant codes = packed_integers(bytes, 4, DType::kU8, {2, 8});
  CHECK_THROWS_AS(dequantized(codes, scales, std::nullopt, {1, 4}), Unsupported);
}

TEST_CASE("coding: the same codes with other scales are other weights") {
  const Constant first = four_bit_rows(512, 64);
  Constant second = four_bit_rows(512, 64, 2);
  second.storage = first.storage;
  CHECK(digest_of_span(first) != digest_of_span(second));
  CHECK(digest_of_span(first) == digest_of_span(four_bit_rows(512, 64)));
}

TEST_CASE("compile: one buffer of packed weights serves one row and many") {
  const Constant weights = four_bit_rows(1024, 768);
  for (const char* name : {"mali-g610-rusticl", "adreno-660-rusticl", "nvidia-h200"}) {
    INFO(std::string(name));
    const DeviceFacts device = recorded_device(name);
    const Program one = compile(product_of(1, weights), device, {});
    const Program many = compile(product_of(128, weights), device, {});
    REQUIRE(one.weights.size() == 1);
    CHECK(one.weights[0].bytes == 1024 * (768 / 2 + 4 * 768 / 32));
    CHECK(one.weights[0].key == many.weights.at(0).key);
  }
}

TEST_CASE("compile: 8-bit weights are widened only for many rows on tensor cores") {
  const Constant codes = Constant::of({512, 256}, std::vector<int64_t>(512L * 256, 3), DType::kI8);
  const Constant weights = dequantized(codes, Constant::of({}, std::vector{0.01F}), std::nullopt);
  DeviceFacts device = recorded_device("nvidia-h200");
  const auto compiled = [&](int64_t rows, Precision precision) {
    return compile(product_of(rows, weights), device, {}, {precision});
  };
  constexpr int64_t kPackedBytes = 512L * (256 + 4);
  CHECK(compiled(128, Precision::kFp16).launches.back().variant == "tensor_core");
  CHECK(compiled(8, Precision::kFp16).weights.at(0).bytes == kPackedBytes);
  CHECK(compiled(128, Precision::kFp32).weights.at(0).bytes == kPackedBytes);
  device.max_allocation_bytes = 3L * 512 * 256;
  CHECK(compiled(128, Precision::kFp16).weights.at(0).bytes == kPackedBytes);
  device = recorded_device("mali-g610-rusticl");
  CHECK(compiled(128, Precision::kFp16).weights.at(0).bytes == kPackedBytes);
}

TEST_CASE("compile: untuned, the matrix-vector kernel takes packed weights and leaves floats") {
  const DeviceFacts device = recorded_device("nvidia-h200");
  const Constant weights = four_bit_rows(1024, 768);
  const Constant floats = Constant::of(weights.view.shape, weights.floats());
  CHECK(compile(product_of(1, weights), device, {}).launches[0].variant == "matvec");
  CHECK(compile(product_of(1, floats), device, {}).launches[0].variant != "matvec");
}

}  // namespace clpace::testing
