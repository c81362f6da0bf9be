#include "passes/attention_matcher.h"

#include <algorithm>
#include <utility>

#include "graph/limits.h"
#include "graph/pattern.h"

namespace clpace {
namespace {

using Match = AttentionMatch;
using Mask = op::Attention::Mask;

// No model has more, and each costs a kernel an argument.
constexpr size_t kMostMasks = 4;
// Beyond this, few queries fit into local memory, and products are the better kernels.
constexpr int64_t kWidestHead = 256;
// A larger mask would weigh as much as the scores that the kernel avoids storing.
constexpr int64_t kMostRepeatedMask = 1U << 20U;

Shape matrix_of(const Shape& shape) {
  return shape.size() < 2 ? Shape() : Shape(shape.end() - 2, shape.end());
}

Shape stack_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

// A causal mask that is spelled out as a tensor: its offset, and what it holds for hidden keys.
struct Causality {
  Size offset;
  std::optional<float> above;
};

std::optional<Causality> causality_of(Constant mask, const Shape& scores, float below) {
  mask.view = mask.view.broadcast_to(scores);
  const Shape matrix = matrix_of(scores);
  // It can only repeat along an open axis.
  if (matrix.is_open()) return std::nullopt;
  for (size_t axis = 0; axis + 2 < scores.size(); ++axis) {
    if (scores[axis] > 1 && mask.view.strides[axis] != 0) return std::nullopt;
    mask.view.shape[axis] = 1;
  }
  if (element_count(matrix) > kMaxMadeElements) return std::nullopt;
  const std::vector<float> elements = mask.floats();
  int64_t visible = 0;
  while (visible < matrix[1] && elements[visible] == below) ++visible;
  if (visible == 0) return std::nullopt;
  Causality triangle{visible - 1};
  if (visible < matrix[1]) triangle.above = elements[visible];
  for (int64_t query = 0; query < matrix[0]; ++query) {
    for (int64_t key = 0; key < matrix[1]; ++key) {
      const std::optional<float> wanted = key < query + visible ? below : triangle.above;
      if (elements[query * matrix[1] + key] != wanted) return std::nullopt;
    }
  }
  return triangle;
}

std::optional<Causality> causality_of(const Graph& graph, Value mask, const Shape& scores,
                                      float below) {
  if (const auto& constant = graph[mask].constant) return causality_of(*constant, scores, below);
  const std::optional<Triangle> triangle = triangle_of(graph, mask, scores);
  if (!triangle || !triangle->offset) return std::nullopt;
  const std::vector<float> values = triangle->values.floats();
  if (values[0] != below || values[1] == below || *triangle->offset < 0) return std::nullopt;
  return Causality{*triangle->offset, values[1]};
}

// Walks back from the product of the weights and the values, to that of the queries and the keys.
class Matcher {
 public:
  Matcher(const Graph& graph, const std::vector<std::vector<Value>>& users)
      : graph_(graph), users_(users) {}

  std::optional<Match> attention(Value result) && {
    visit(result);
    const Value softmax = before_nan_guard(before_reshapes(operand(result, 0)));
    const auto* normalize = graph_[softmax].as<op::Normalize>();
    const size_t readers = match_.attention.zeroes_nan ? 3 : 1;
    if (normalize == nullptr || normalize->kind != op::Normalize::Kind::kSoftmax ||
        users_[softmax].size() != readers || !visit(softmax) || !masked(operand(softmax, 0))) {
      return std::nullopt;
    }
    match_.factors[2] = {operand(result, 1)};
    return finish(graph_[result].shape) ? std::optional(std::move(match_)) : std::nullopt;
  }

 private:
  Value operand(Value value, size_t index) const { return graph_[value].operands[index]; }
  const Shape& shape(Value value) const { return graph_[value].shape; }
  bool is_private(Value value) const { return users_[value].size() == 1; }

  bool visit(Value value) {
    const std::vector<int>& origins = graph_[value].origins;
    match_.origins.insert(match_.origins.end(), origins.begin(), origins.end());
    return true;
  }

  bool is(Value value, Fn fn) const {
    const auto* map = graph_[value].as<op::Elementwise>();
    return map != nullptr && map->fn == fn;
  }

  // The number that a constant holds throughout.
  std::optional<float> number(Value value) const {
    std::optional<Constant> constant = graph_[value].constant;
    if (!constant || stored_elements(*constant) != 1) return std::nullopt;
    constant->view = {{}, {}, constant->view.offset};
    return constant->floats()[0];
  }

  bool restacks(Value value) const {
    return graph_[value].as<op::Reshape>() &&
           stays_equal(matrix_of(shape(value)), matrix_of(shape(operand(value, 0))));
  }

  bool transposes_matrices(Value value) const {
    const auto* transpose = graph_[value].as<op::Transpose>();
    return transpose != nullptr && transpose->order == matrix_transposition(shape(value).size());
  }

  Value before_reshapes(Value value) {
    while (is_private(value) && restacks(value) && visit(value)) value = operand(value, 0);
    return value;
  }

  // Steps past x == x ? x : 0.
  Value before_nan_guard(Value value) {
    if (!is(value, Fn::kSelect) || !is_private(value)) return value;
    const Value test = operand(value, 0);
    const Value x = operand(value, 2);
    if (!is(test, Fn::kNot) || !is_private(test) || number(operand(value, 1)) != 0.0F) return value;
    const Value same = operand(test, 0);
    if (!is(same, Fn::kEqual) || !is_private(same) || shape(x) != shape(value) ||
        graph_[same].operands != std::vector{x, x}) {
      return value;
    }
    match_.attention.zeroes_nan = visit(value) && visit(test) && visit(same);
    return x;
  }

  // If it is a multiple of another value, that value and the factor.
  std::optional<std::pair<Value, double>> multiple(Value value) const {
    const bool divides = is(value, Fn::kDiv);
    if ((!divides && !is(value, Fn::kMul)) || graph_[value].levels) return std::nullopt;
    for (size_t side = 0; side < (divides ? 1 : 2); ++side) {
      const Value x = operand(value, side);
      const std::optional<float> factor = number(operand(value, 1 - side));
      if (factor && shape(x) == shape(value)) return {{x, divides ? 1.0 / *factor : *factor}};
    }
    return std::nullopt;
  }

  // Whether it is made of scores by masks, which are then added to the match.
  bool masked(Value value, size_t later_masks = 0) {
    value = before_reshapes(value);
    if (Matcher plain = *this; plain.scaled(value)) {
      match_ = std::move(plain.match_);
      return true;
    }
    if (!is_private(value) || !graph_[value].as<op::Elementwise>() || later_masks == kMostMasks) {
      return false;
    }
    const std::vector<Value>& operands = graph_[value].operands;
    for (size_t side = 0; side < operands.size(); ++side) {
      Matcher trial = *this;
      if (shape(operands[side]) == shape(value) && trial.masked(operands[side], later_masks + 1) &&
          trial.add_mask(value, side) && trial.visit(value)) {
        match_ = std::move(trial.match_);
        return true;
      }
    }
    return false;
  }

  // The node's operand on that side is the scores.
  bool add_mask(Value value, size_t side) {
    if (is(value, Fn::kSelect)) {
      const std::optional<float> fill = side > 0 ? number(operand(value, 3 - side)) : std::nullopt;
      const bool keeps_true = side == 1;
      if (!fill) return false;
      if (add_causal(value, operand(value, 0), keeps_true ? 1 : 0, {Mask::Kind::kAfter, *fill})) {
        return true;
      }
      return add({keeps_true ? Mask::Kind::kFalse : Mask::Kind::kTrue, *fill}, value, 0);
    }
    if (is(value, Fn::kSub)) return side == 0 && add({Mask::Kind::kBias}, value, 1, true);
    if (!is(value, Fn::kAdd)) return false;
    return add_causal(value, operand(value, 1 - side), 0, {Mask::Kind::kAfter, -INFINITY, true}) ||
           add({Mask::Kind::kBias}, value, 1 - side);
  }

  bool add(Mask mask, Value value, size_t index, bool is_negated = false) {
    mask.has_operand = true;
    match_.attention.masks.push_back(mask);
    match_.mask_operands.push_back({operand(value, index), stack_of(shape(value)), is_negated});
    return true;
  }

  // A tensor would have to be made for each length, and would hide which keys to skip.
  bool add_causal(Value value, Value table, float visible, Mask mask) {
    const auto triangle = causality_of(graph_, table, shape(value), visible);
    if (!triangle) return false;
    mask.offset = triangle->offset;
    if (mask.adds) mask.fill = triangle->above.value_or(mask.fill);
    match_.attention.masks.push_back(mask);
    return true;
  }

  // Whether it is a product of queries and keys, perhaps scaled and capped.
  bool scaled(Value value) {
    bool is_transposed = false;
    for (; is_private(value) && visit(value); value = operand(value, 0)) {
      while (const auto step = multiple(value)) {
        scale_ *= step->second;
        value = step->first;
        if (!is_private(value) || !visit(value)) return false;
      }
      if (graph_[value].as<op::MatMul>()) {
        match_.factors[is_transposed ? 1 : 0] = {operand(value, 0)};
        match_.factors[is_transposed ? 0 : 1] = {operand(value, 1), true};
        match_.factors[0].scale = scale_;
        return true;
      }
      if (is(value, Fn::kTanh) && !match_.attention.cap) {
        match_.attention.cap = static_cast<float>(scale_);
      } else if (transposes_matrices(value)) {
        is_transposed = !is_transposed;
      } else if (!restacks(value)) {
        break;
      }
    }
    return false;
  }

  // How often a broadcast repeats each matrix in a row, if it does nothing else.
  int64_t repeats_of(Value value) const {
    if (!graph_[value].as<op::Broadcast>()) return 0;
    Shape once = shape(value);
    const Size repeats = once.size() > 2 ? std::exchange(once[once.size() - 3], 1) : Size(0);
    return once == shape(operand(value, 0)) ? int64_t{repeats} : 0;
  }

  Matrices origin_of(Matrices found, bool takes_scale, int64_t heads) {
    for (;;) {
      Value earlier = graph_[found.value].op ? operand(found.value, 0) : found.value;
      const int64_t repeats = found.repeats * repeats_of(found.value);
      if (const auto step = multiple(found.value); step && takes_scale) {
        earlier = step->first;
        found.scale *= step->second;
      } else if (transposes_matrices(found.value)) {
        found.is_transposed = !found.is_transposed;
      } else if (repeats > 0 && heads % repeats == 0) {
        found.repeats = repeats;
      } else if (!restacks(found.value)) {
        return found;
      }
      visit(found.value);
      found.value = earlier;
    }
  }

  // The stack of matrices is split where a mask or the queries have it split, to spare a copy.
  Shape batch_and_heads(Value queries, Shape stack) const {
    if (stack.size() < 2) stack = stack_of(shape(queries));
    for (const Match::MaskOperand& mask : match_.mask_operands) {
      if (mask.stack.size() >= 2) stack = mask.stack;
    }
    const Size batch = stack.size() < 2 ? Size(1) : stack[0];
    return {batch, element_count(stack) / batch};
  }

  // Whether it is a constant that would have to be written out for a large stack of matrices.
  bool swells(const Match::MaskOperand& mask) const {
    const std::optional<Constant>& constant = graph_[mask.value].constant;
    if (!constant) return false;
    const View view = constant->view.broadcast_to(stacked(mask.stack, shape(mask.value)));
    return !view.reshaped(stacked(match_.batch_and_heads, view.shape)) &&
           element_count(view.shape) > kMostRepeatedMask;
  }

  bool finish(const Shape& result) {
    auto& [queries, keys, values] = match_.factors;
    const Size depth = matrix_of(shape(keys.value))[keys.is_transposed ? 0 : 1];
    if (std::max(depth, result.back()) > kWidestHead) return false;
    queries = origin_of(queries, true, 1);
    match_.batch_and_heads = batch_and_heads(queries.value, stack_of(result));
    for (const Match::MaskOperand& mask : match_.mask_operands) {
      if (swells(mask)) return false;
    }
    int64_t heads = match_.batch_and_heads[1];
    if (Matcher probe = *this; probe.origin_of(keys, true, heads).repeats !=
                               probe.origin_of(values, false, heads).repeats) {
      heads = 1;
    }
    keys = origin_of(keys, true, heads);
    values = origin_of(values, false, heads);
    op::Attention& attention = match_.attention;
    attention.scale = static_cast<float>(queries.scale * keys.scale);
    return std::isnormal(attention.scale) && std::isnormal(attention.cap.value_or(1));
  }

  const Graph& graph_;
  const std::vector<std::vector<Value>>& users_;
  Match match_;
  double scale_ = 1;
};

}  // namespace

Shape stacked(Shape stack, const Shape& shape) {
  const Shape matrix = matrix_of(shape);
  stack.insert(stack.end(), matrix.begin(), matrix.end());
  return stack;
}

Axes matrix_transposition(size_t rank) {
  Axes order = identity_order(rank);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

std::optional<AttentionMatch> match_attention(const Graph& graph,
                                              const std::vector<std::vector<Value>>& users,
                                              Value product) {
  return Matcher(graph, users).attention(product);
}

}  // namespace clpace
