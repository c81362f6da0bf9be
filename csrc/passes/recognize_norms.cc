#include <algorithm>

#include "passes/passes.h"

namespace clpace {
namespace {

// Walks back from one node, and remembers the nodes that it has stepped through.
class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph) {}

  // The node that computes `result` in one step, if that is a normalization.
  std::optional<Node> normalization(Value result) {
    if (is(result, Fn::kDiv) && is(operand(result, 1), Fn::kSqrt)) {
      return normalized(result, operand(result, 0), operand(operand(result, 1), 0));
    }
    for (const size_t side : {0, 1}) {
      if (!is(result, Fn::kMul)) break;
      if (const auto radicand = under_inverse_root(operand(result, side))) {
        return normalized(result, operand(result, 1 - side), *radicand);
      }
    }
    return std::nullopt;
  }

 private:
  Value operand(Value value, size_t index) const { return graph_[value].operands[index]; }

  bool visit(Value value) {
    const std::vector<int>& origins = graph_[value].origins;
    origins_.insert(origins_.end(), origins.begin(), origins.end());
    return true;
  }

  bool is(Value value, Fn fn) {
    const auto* map = graph_[value].as<op::Elementwise>();
    return map != nullptr && map->fn == fn && visit(value);
  }

  bool is_row_mean(Value value) {
    const auto* reduce = graph_[value].as<op::Reduce>();
    return reduce != nullptr && reduce->kind == op::Reduce::Kind::kMean &&
           reduce->axes == Axes{static_cast<int>(graph_[value].shape.size()) - 1} && visit(value);
  }

  std::optional<float> scalar(Value value) const {
    const Node& node = graph_[value];
    if (!node.constant || element_count(node.shape) != 1) return std::nullopt;
    return node.constant->floats()[0];
  }

  std::optional<Value> under_inverse_root(Value value) {
    if (is(value, Fn::kRsqrt)) return operand(value, 0);
    if (is(value, Fn::kDiv) && scalar(operand(value, 0)) == 1.0F &&
        is(operand(value, 1), Fn::kSqrt)) {
      return operand(operand(value, 1), 0);
    }
    return std::nullopt;
  }

  bool is_square_of(Value value, Value x) {
    if (is(value, Fn::kMul)) return operand(value, 0) == x && operand(value, 1) == x;
    return is(value, Fn::kPow) && operand(value, 0) == x && scalar(operand(value, 1)) == 2.0F;
  }

  // `result` is x / sqrt(radicand).
  std::optional<Node> normalized(Value result, Value x, Value radicand) {
    if (!is(radicand, Fn::kAdd)) return std::nullopt;
    const size_t side = scalar(operand(radicand, 0)) ? 0 : 1;
    const std::optional<float> epsilon = scalar(operand(radicand, side));
    const Value mean = operand(radicand, 1 - side);
    if (!epsilon || !is_row_mean(mean) || !is_square_of(operand(mean, 0), x)) return std::nullopt;

    op::Normalize normalize{op::Normalize::Kind::kRootMeanSquare, *epsilon};
    if (Matcher centering = *this; centering.is_centered(x)) {
      origins_ = std::move(centering.origins_);
      normalize.kind = op::Normalize::Kind::kStandardize;
      x = operand(x, 0);
    }
    std::sort(origins_.begin(), origins_.end());
    origins_.erase(std::unique(origins_.begin(), origins_.end()), origins_.end());
    return Node{DType::kF32, graph_[result].shape, std::nullopt, normalize, {x}, origins_};
  }

  bool is_centered(Value value) {
    return is(value, Fn::kSub) && is_row_mean(operand(value, 1)) &&
           operand(operand(value, 1), 0) == operand(value, 0);
  }

  const Graph& graph_;
  std::vector<int> origins_;
};

}  // namespace

Graph recognize_norms(Graph graph) {
  for (Value value = 0; value < graph.size(); ++value) {
    if (auto node = Matcher(graph).normalization(value)) graph.nodes[value] = std::move(*node);
  }
  return graph;
}

}  // namespace clpace
