#include <algorithm>

#include "passes/passes.h"
#include "passes/rebuilder.h"

namespace clpace {
namespace {

bool is_layer_norm(const Node& node) {
  const auto* norm = node.as<op::Normalize>();
  return norm != nullptr && norm->kind == op::Normalize::Kind::kStandardize;
}

Axes channels_first(size_t rank) {
  Axes order = identity_order(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

class Sinker : public Rebuilder {
 public:
  explicit Sinker(const Graph& graph)
      : Rebuilder(graph),
        has_tokens_(std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
          return node.as<op::Attention>() || is_layer_norm(node);
        })) {}

 private:
  Value rebuild(const Node& old_node, const op::Any& old_op) override {
    Node node = old_node;
    op::Any op = old_op;
    node.operands = permute(rebuilt_, node.operands);
    if (const auto* transpose = node.as<op::Transpose>()) {
      return builder_.transpose(node.operands[0], transpose->order);
    }
    if (node.as<op::Reshape>()) return reshape(node.operands[0], node.shape);

    const Axes order = pending_order(node);
    if (order.empty() || !relabel_axes(op, order)) return add(node, op);
    const Axes undo = inverse_order(order);
    const size_t images = node.as<op::Gather>() ? 1 : node.operands.size();
    for (size_t i = 0; i < images; ++i) {
      node.operands[i] = builder_.transpose(node.operands[i], undo);
    }
    node.shape = permute(node.shape, undo);
    return builder_.transpose(add(node, op), order);
  }

  // Where a convolution's pixels become tokens, or lose a height of 1, a reshape lies between two
  // transposes that would cancel. One that changes only the pixels' axes goes before the first.
  Value reshape(Value x, const Shape& shape) {
    const Node node = builder_.node(x);
    const auto* transpose = node.as<op::Transpose>();
    if (transpose == nullptr || shape.size() < 3 || node.shape.size() < 3)
      return builder_.reshape(x, shape);
    const bool keeps_channels = stays_equal(shape[0], node.shape[0]) &&
                                stays_equal(shape[1], node.shape[1]) &&
                                transpose->order == channels_first(node.shape.size());
    if (!keeps_channels) return builder_.reshape(x, shape);
    const Axes order = channels_first(shape.size());
    const Shape channels_last = permute(shape, inverse_order(order));
    return builder_.transpose(builder_.reshape(node.operands[0], channels_last), order);
  }

  // The order of the transpose, if any, that yields one of the node's largest operands. Work on a
  // product's result stays as it is, where it can join the product.
  Axes pending_order(const Node& node) const {
    Axes order;
    for (const Value value : node.operands) {
      const Node& operand = builder_.graph()[value];
      if (node.as<op::Elementwise>()) {
        if (operand.shape != node.shape) continue;
        if (follows_product(value)) return {};
      }
      const auto* transpose = operand.as<op::Transpose>();
      if (transpose != nullptr && order.empty()) order = transpose->order;
    }
    return order;
  }

  // Directly, or through a bias and the like.
  bool follows_product(Value value) const {
    constexpr int kMostSteps = 4;
    const Graph& graph = builder_.graph();
    for (int step = 0; step < kMostSteps; ++step) {
      const Node& node = graph[value];
      if (!node.as<op::Reshape>() && !node.as<op::Elementwise>()) break;
      value = *std::max_element(node.operands.begin(), node.operands.end(), [&](Value a, Value b) {
        return element_count(graph[a].shape).value() < element_count(graph[b].shape).value();
      });
    }
    return graph[value].as<op::MatMul>() != nullptr;
  }

  // Restates the operation for operands from before the transpose, if it treats all axes alike.
  static bool relabel_axes(op::Any& op, const Axes& order) {
    const Axes undo = inverse_order(order);
    if (auto* concat = std::get_if<op::Concat>(&op)) {
      concat->axis = order[concat->axis];
    } else if (auto* gather = std::get_if<op::Gather>(&op)) {
      gather->axis = order[gather->axis];
    } else if (auto* pad = std::get_if<op::Pad>(&op)) {
      pad->before = permute(pad->before, undo);
    } else if (auto* slice = std::get_if<op::Slice>(&op)) {
      *slice = {permute(slice->starts, undo), permute(slice->steps, undo)};
    } else if (auto* reduce = std::get_if<op::Reduce>(&op)) {
      reduce->axes = permute(order, reduce->axes);
      std::sort(reduce->axes.begin(), reduce->axes.end());
    } else {
      return std::holds_alternative<op::Elementwise>(op);
    }
    return true;
  }

  Value add(Node node, const op::Any& op) {
    const Shape result = node.shape;
    if (const auto earlier = shape_before_reshape(node)) {
      for (Value& operand : node.operands) {
        operand =
            builder_.reshape(operand, is_scalar(operand) ? Shape(earlier->size(), 1) : *earlier);
      }
      node.shape = *earlier;
    } else if (const auto rows = shape_of_computed_rows(node)) {
      for (Value& operand : node.operands) {
        Shape one_row(rows->size(), 1);
        one_row.back() = builder_.shape(operand).back();
        operand = builder_.reshape(operand, builder_.shape(operand) == result ? *rows : one_row);
      }
      node.shape = *rows;
    }
    return builder_.reshape(builder_.add(op, node.operands, node.type, node.shape), result);
  }

  // For elementwise work on scalars and reshaped tensors: the shape that those all came from.
  std::optional<Shape> shape_before_reshape(const Node& node) const {
    if (!node.as<op::Elementwise>()) return std::nullopt;
    std::optional<Shape> common;
    for (const Value value : node.operands) {
      if (is_scalar(value)) continue;
      const Node operand = builder_.node(value);
      if (!operand.as<op::Reshape>() || operand.shape != node.shape) return std::nullopt;
      const Shape earlier = builder_.shape(operand.operands[0]);
      if (common && !stays_equal(*common, earlier)) return std::nullopt;
      common = earlier;
    }
    return common;
  }

  bool is_scalar(Value value) const { return element_count(builder_.shape(value)) == 1; }

  // Exporters flatten tokens, or ConvNeXt's pixels, for each product, and add the residual
  // afterwards. This is the shape in which such work can join the product, if all operands can take
  // it for free.
  std::optional<Shape> shape_of_computed_rows(const Node& node) const {
    if (!has_tokens_ || !node.as<op::Elementwise>() || node.shape.empty()) return std::nullopt;
    const Graph& graph = builder_.graph();
    Value latest = -1;
    for (const Value value : node.operands) {
      const Shape& shape = graph[value].shape;
      if (shape != node.shape && element_count(shape) == shape.back()) continue;
      const Value source = graph[value].as<op::Reshape>() ? graph[value].operands[0] : value;
      const std::optional<Constant>& constant = graph[source].constant;
      if (shape != node.shape || is_reindexing(graph[source]) ||
          (constant && !constant->view.is_dense())) {
        return std::nullopt;
      }
      if (graph[source].op) latest = std::max(latest, source);
    }
    if (latest < 0) return std::nullopt;
    const Shape& rows = graph[latest].shape;
    return !rows.empty() && stays_equal(rows.back(), node.shape.back()) ? std::optional(rows)
                                                                        : std::nullopt;
  }

  bool has_tokens_;
};

}  // namespace

Graph sink_reindexing(const Graph& graph) { return Sinker(graph).run(); }

}  // namespace clpace
