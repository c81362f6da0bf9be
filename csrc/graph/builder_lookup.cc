// The operations in which the data decides where to read and write.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "graph/builder.h"
#include "graph/limits.h"

namespace clpace {
namespace {

// A work group holds the boxes that it has kept in local memory.
constexpr int64_t kMaxKeptBoxes = 512;

// Each candidate searches every other run of its group, one load after another. A launch costs
// about as much as some dozens of those.
int64_t runs_per_group(int64_t run) {
  return std::max<int64_t>(4, 32 / (std::ilogb(static_cast<double>(run)) + 1));
}

template <typename Number>
std::vector<int64_t> ranked(const std::vector<Number>& keys, int64_t length, int64_t count,
                            bool descending) {
  std::vector<int64_t> all;
  std::vector<int64_t> order(length);
  for (auto row = keys.begin(); row != keys.end(); row += length) {
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      if (std::isnan(row[b])) return !std::isnan(row[a]);
      return descending ? row[a] > row[b] : row[a] < row[b];
    });
    all.insert(all.end(), order.begin(), order.begin() + count);
  }
  return all;
}

}  // namespace

Value Builder::scatter(Value data, Value targets, Value updates, const op::Scatter& scatter) {
  require(rank(data) == 2 && rank(targets) == 1 && type(targets) == DType::kI32 &&
              shape(updates) == Shape{shape(targets)[0], shape(data)[1]},
          "the updates ", shape(updates), " do not fit the data ", shape(data));
  require(type(updates) == type(data), "the updates and the data differ in type");
  const int64_t count = shape(targets)[0];
  if (count == 0) return data;
  const Value order = reshape(ranking(reshape(targets, {1, count}), count, false), {count});
  return add(scatter, {data, updates, targets, order}, type(data), shape(data));
}

Value Builder::ranking(Value keys, int64_t count, bool descending) {
  require(rank(keys) == 2, "it needs rank 2, not the shape ", shape(keys));
  const int64_t rows = shape(keys)[0];
  const int64_t length = shape(keys)[1];
  require(count >= 0 && count <= length, "it cannot take ", count, " of ", length, " elements");
  if (length == 1 || rows * count == 0) return broadcast(scalar(0, DType::kI32), {rows, count});
  if (const auto fixed = known(keys)) {
    const Constant all = expandable(*fixed);
    const auto positions = is_float(all.type) ? ranked(all.floats(), length, count, descending)
                                              : ranked(all.integers(), length, count, descending);
    return constant(Constant::of({rows, count}, positions, DType::kI32));
  }

  std::vector<Value> operands = {keys};
  for (int64_t candidates = length, run = 1; run < candidates;) {
    const int64_t group = std::min(run * runs_per_group(run), candidates);
    const op::Merge merge{descending, run, group, std::min(group, count)};
    run = merge.kept;
    candidates = candidates / group * run + std::min(candidates % group, run);
    operands = {keys, add(merge, operands, DType::kI32, {rows, candidates, 1})};
  }
  return reshape(operands.back(), {rows, count});
}

Value Builder::suppress(Value boxes, Value scores, int64_t most, const op::Suppress& suppress) {
  require_float(boxes, 2);
  require_float(scores, 2);
  const int64_t rows = shape(scores)[0];
  const int64_t count = shape(scores)[1];
  require(shape(boxes) == Shape{count, 4}, "the boxes ", shape(boxes), " do not fit the scores ",
          shape(scores));
  require(most >= 0 && most <= kMaxKeptBoxes, "it keeps ", most, " boxes, and the limit is ",
          kMaxKeptBoxes);
  const Value order = ranking(scores, count, true);
  return reshape(add(suppress, {boxes, scores, order}, DType::kI32, {rows, most, 1}), {rows, most});
}

Value Builder::warp(Value image, Value grid, const op::Warp& warp) {
  require_float(image);
  require_float(grid, rank(image));
  Shape result = shape(grid);
  require((rank(image) == 4 || rank(image) == 5) && result.back() == rank(image) - 2 &&
              result[0] == shape(image)[0],
          "the grid ", result, " does not fit the image ", shape(image));
  result.back() = shape(image).back();
  return add(warp, {image, grid}, DType::kF32, result);
}

}  // namespace clpace
