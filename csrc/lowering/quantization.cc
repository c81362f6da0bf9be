#include "lowering/quantization.h"

#include <algorithm>
#include <cmath>

#include "graph/coding.h"
#include "graph/limits.h"

namespace clpace {
namespace {

constexpr int kSteps = 255;

bool is_whole(float number) { return number == std::rint(number); }

// Divides the column by the largest scale that leaves small whole numbers, and returns that scale.
// They are whole but for the rounding that multiplying by the scale once brought.
std::optional<float> factor_out_scale(float* column, int64_t count) {
  constexpr float kRounding = 0x1p-21F;
  float least = INFINITY;
  float most = 0;
  for (const float* weight = column; weight < column + count; ++weight) {
    if (!std::isfinite(*weight)) return std::nullopt;
    if (*weight != 0) least = std::min(least, std::abs(*weight));
    most = std::max(most, std::abs(*weight));
  }
  if (most == 0) return 1;
  for (int steps = 1; steps * most < (kSteps + 0.5F) * least; ++steps) {
    const float scale = least / steps;
    const auto fits = [&](float weight) {
      return std::abs(std::rint(weight / scale) * scale - weight) <= kRounding * std::abs(weight);
    };
    if (!std::isnormal(scale) || !std::all_of(column, column + count, fits)) continue;
    std::for_each(column, column + count,
                  [&](float& weight) { weight = std::rint(weight / scale); });
    return scale;
  }
  return std::nullopt;
}

bool has_busy_weights(const Task& task) {
  constexpr int64_t kManyRows = 32;
  if (!task.as<op::MatMul>()) return false;
  const Operand& weights = task.inputs[1];
  const int64_t depth = task.inputs[0].shape().back();
  if (!weights.constant || weights.coded_block != depth) return false;
  // Without scales they are MatMulInteger's, whose sums must stay exact.
  const Coding& coding = *weights.constant->coding;
  const Size multiplies = element_count(task.output.shape()) * depth;
  return coding.bits == 8 && coding.scales &&
         multiplies >= kManyRows * stored_elements(*weights.constant);
}

}  // namespace

std::optional<Format> byte_format(const Levels& levels) {
  const int low = std::min(levels.low, 0);
  const int high = std::max(levels.high, 0);
  if (high - low > kSteps) return std::nullopt;
  const int zero_point = low >= INT8_MIN && high <= INT8_MAX ? 0 : INT8_MIN - low;
  return Format{DType::kI8, Storage::kBuffer, Quantization{levels.scale, zero_point}};
}

std::vector<bool> values_being_quantized(const Graph& graph) {
  std::vector<bool> found(graph.size());
  for (Value value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    if ((node.levels || found[value]) && (node.as<op::Elementwise>() || is_reindexing(node))) {
      for (const Value operand : node.operands) found[operand] = true;
    }
  }
  return found;
}

void quantize_weights(Task& task) {
  if ((!task.as<op::Conv>() && !task.as<op::MatMul>()) || !task.inputs[0].format.quantization)
    return;
  Operand& weights = task.inputs[1];
  if (!weights.constant) return;

  // Column by column, with each weight once however it is broadcast.
  Constant by_column = *weights.constant;
  Axes order = identity_order(weights.shape().size());
  std::rotate(order.begin(), order.end() - 1, order.end());
  View& view = by_column.view = by_column.view.transposed(order);
  for (size_t axis = 1; axis < order.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  std::vector<float> numbers = by_column.floats();

  std::vector<float> scales;
  const auto length = static_cast<int64_t>(numbers.size()) / view.shape[0];
  const bool needs_scales = !std::all_of(numbers.begin(), numbers.end(), is_whole);
  for (int64_t column = 0; needs_scales && column < view.shape[0]; ++column) {
    const std::optional<float> scale = factor_out_scale(&numbers[column * length], length);
    if (!scale) return;
    scales.push_back(*scale);
  }
  const auto [low, high] = std::minmax_element(numbers.begin(), numbers.end());
  if (*low < -kSteps || *high > kSteps) return;
  const std::optional<Format> format =
      byte_format({1, static_cast<int>(*low), static_cast<int>(*high)});
  if (!format) return;

  weights.format = *format;
  if (!needs_scales) return;
  weights.constant = Constant::of(view.shape, numbers);
  weights.constant->view =
      weights.constant->view.transposed(inverse_order(order)).broadcast_to(weights.shape());
  const Operand factors = Operand::of(Constant::of({view.shape[0]}, scales));
  task.epilogue.result_scales = task.epilogue.operands.size();
  task.epilogue.operands.push_back(factors.viewed(factors.view.broadcast_to(task.output.shape())));
}

void keep_weights_coded(Task& task) {
  const auto* gather = task.as<op::Gather>();
  const bool takes_rows = gather != nullptr && gather->axis == 0 && task.output.shape().size() == 2;
  if (!takes_rows && !task.as<op::MatMul>()) return;
  Operand& weights = task.inputs[takes_rows ? 0 : 1];
  if (!weights.constant || !weights.constant->coding || weights.constant->type != DType::kF32 ||
      weights.format.quantization) {
    return;
  }
  const size_t axis = takes_rows ? 1 : weights.shape().size() - 2;
  const int64_t block = block_along(*weights.constant, axis).value_or(0);
  // The codes of a word must share their scale.
  const int64_t per_word = 32 / weights.constant->coding->bits;
  if (block == weights.shape()[axis] || block % per_word == 0) weights.coded_block = block;
}

void widen_busy_weights(Lowered& lowered, int64_t room) {
  std::vector<Operand*> busy;
  for (Task& task : lowered.tasks) {
    if (!has_busy_weights(task)) continue;
    Operand& weights = *busy.emplace_back(&task.inputs[1]);
    room -= stored_elements(weights.constant.value_or(Constant{})) * size_of(DType::kF32);
  }
  if (room < 0) return;
  for (Operand* weights : busy) weights->coded_block = 0;
}

}  // namespace clpace
