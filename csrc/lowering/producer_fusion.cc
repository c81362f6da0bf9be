#include "lowering/producer_fusion.h"

#include <algorithm>
#include <utility>

#include "lowering/epilogue_fusion.h"

namespace clpace {
namespace {

// A plain copy is there to change the layout, which would be lost.
bool computes_on_quads(const Task& map) {
  const auto& operands = map.epilogue.operands;
  return map.epilogue.terms.size() > 1 &&
         std::all_of(operands.begin(), operands.end(), [](const Operand& operand) {
           return operand.view.strides.back() == 1 && operand.addends.count == 0;
         });
}

bool can_be_prologue(const Task& task) {
  constexpr int64_t kMaxTaps = 25;
  const Shape& shape = task.output.shape();
  if (shape.size() != 4 || shape[3].is_open() || shape[3] % 4 != 0) return false;
  if (!task.op) return computes_on_quads(task);
  const auto* pool = task.as<op::Pool>();
  const bool is_maximum = pool != nullptr && pool->kind == op::Pool::Kind::kMax;
  const bool is_flat_depthwise = is_depthwise(task) && !task.as<op::Conv>()->depth;
  return (is_maximum || is_flat_depthwise) && window_taps(task) <= kMaxTaps;
}

bool feeds_pointwise(const Task& producer, const Task& next) {
  const auto* conv = next.as<op::Conv>();
  return can_be_prologue(producer) && conv != nullptr && conv->groups == 1 && is_pointwise(*conv) &&
         next.inputs[1].constant && next.inputs[0].shape() == producer.output.shape();
}

bool is_norm(const Task& task) {
  using Kind = op::Normalize::Kind;
  const auto* norm = task.as<op::Normalize>();
  return norm != nullptr &&
         (norm->kind == Kind::kStandardize || norm->kind == Kind::kRootMeanSquare);
}

bool is_one_row(const View& view) { return stays_equal(element_count(rows_of(view).shape), 1); }

// The joined kernel keeps the row in local memory.
bool normalizes_only_row(const Task& norm, const Task& product) {
  constexpr int64_t kMostChannels = 8192;
  if (!is_norm(norm) || !product.as<op::MatMul>() || !has_constant_weights(product)) return false;
  const Shape& row = product.inputs[0].shape();
  return is_one_row(norm.output.view) && is_one_row(product.output.view) &&
         row.back() == channels_of(norm.output.view) && row.back() % 4 == 0 &&
         row.back() <= kMostChannels && !is_quantized(product) && !is_quantized(norm);
}

// Each group of the joined kernel reads all the weights, which must not take longer than a launch.
bool projects_before_norm(const Task& attention, const Task& product, const Task& next) {
  constexpr int64_t kMostWeights = 200'000;
  if (!attention.as<op::Attention>() || !product.as<op::MatMul>() || !is_norm(next)) return false;
  const Operand& weights = product.inputs[1];
  if (!weights.constant || weights.constant->coding || is_quantized(product)) return false;
  View stack = weights.constant->view;
  const Size depth = std::exchange(stack.shape.end()[-2], 1);
  const Size columns = std::exchange(stack.shape.back(), 1);
  const auto [first, last] = stack.extent();
  return first == last && depth % 4 == 0 && columns % 4 == 0 && depth * columns <= kMostWeights &&
         std::max(depth, columns) <= op::Attention::kMostChannels &&
         next.inputs[0].shape().back() == columns &&
         element_count(next.inputs[0].shape()) == element_count(product.output.shape());
}

}  // namespace

std::optional<Task> with_prologue(const Lowered& lowered, size_t first) {
  if (first + 1 >= lowered.tasks.size()) return std::nullopt;
  const Task& producer = lowered.tasks[first];
  const Task& next = lowered.tasks[first + 1];
  if (producer.is_block() || next.is_block()) return std::nullopt;
  if (!feeds_pointwise(producer, next) && !normalizes_only_row(producer, next) &&
      (first == 0 || !projects_before_norm(lowered.tasks[first - 1], producer, next))) {
    return std::nullopt;
  }
  const Operand& written = producer.output;
  const Operand& read = next.inputs[0];
  const Tensor& between = lowered.tensors[written.tensor];
  int readers = 0;
  for_each_read(next, [&](const Operand& operand) { readers += operand.tensor == written.tensor; });
  const bool private_to_pair = between.role == Tensor::Role::kScratch && readers == 1 &&
                               between.first_launch == static_cast<int>(first) &&
                               between.last_launch == between.first_launch + 1 &&
                               next.output.tensor != written.tensor;
  const bool same_view = read.tensor == written.tensor && read.view.is_dense() &&
                         written.view.is_dense() && read.view.offset == written.view.offset;
  const bool fits =
      producer.epilogue.operands.size() + next.epilogue.operands.size() <= kMaxEpilogueTensors;
  if (!private_to_pair || !same_view || !fits) return std::nullopt;
  Task joined = next;
  joined.prologue = {producer};
  joined.openness = std::min(next.openness, producer.openness);
  joined.operations += producer.operations;
  joined.values.insert(joined.values.begin(), producer.values.begin(), producer.values.end());
  joined.origins.insert(joined.origins.begin(), producer.origins.begin(), producer.origins.end());
  return joined;
}

bool follows_norm(const Task& joined) {
  return !joined.prologue.empty() && is_norm(joined.prologue[0]);
}

std::array<Task, 2> parts_of(const Task& joined) {
  Task pointwise = joined;
  pointwise.prologue.clear();
  pointwise.operations -= joined.prologue[0].operations;
  return {joined.prologue[0], std::move(pointwise)};
}

void fuse_producers(Lowered& lowered, const std::function<bool(const Task&)>& pays) {
  std::vector<Task> tasks;
  for (size_t i = 0; i < lowered.tasks.size(); ++i) {
    std::optional<Task> joined = with_prologue(lowered, i);
    if (joined && pays(*joined)) {
      tasks.push_back(std::move(*joined));
      ++i;
    } else {
      tasks.push_back(lowered.tasks[i]);
    }
  }
  lowered.tasks = std::move(tasks);
  lowered.mark_lifetimes();
}

}  // namespace clpace
