#include <algorithm>

#include "passes/passes.h"
#include "passes/rebuilder.h"

namespace clpace {
namespace {

// The factors of a scale.
struct Scale {
  Value number;
  Value constant;
};

bool multiplies(const Node& node) {
  const auto* map = node.as<op::Elementwise>();
  return map != nullptr && map->fn == Fn::kMul;
}

const Node& before_reshape(const Graph& graph, Value value) {
  return graph[graph[value].as<op::Reshape>() ? graph[value].operands[0] : value];
}

// Whether it is one number, from a place where no launch could multiply it on the way.
bool is_stored_number(const Graph& graph, Value value) {
  const Node& source = before_reshape(graph, value);
  return element_count(source.shape) == 1 && (source.op ? is_reindexing(source) : !source.constant);
}

std::optional<Scale> scale_in(const Graph& graph, const Node& node, Value operand) {
  if (!multiplies(node)) return std::nullopt;
  const Node& scale = before_reshape(graph, operand);
  const Shape& seen = graph[operand].shape;
  const bool only_gains_axes = scale.shape.size() <= seen.size() &&
                               std::equal(scale.shape.rbegin(), scale.shape.rend(), seen.rbegin());
  if (!multiplies(scale) || scale.shape == node.shape || !only_gains_axes) return std::nullopt;
  Scale factors{scale.operands[0], scale.operands[1]};
  if (graph[factors.number].constant) std::swap(factors.number, factors.constant);
  if (!graph[factors.constant].constant || !is_stored_number(graph, factors.number))
    return std::nullopt;
  return factors;
}

class Spreader : public Rebuilder {
 public:
  using Rebuilder::Rebuilder;

 private:
  Value rebuild(const Node& node, const op::Any& op) override {
    std::vector<Value> operands = permute(rebuilt_, node.operands);
    for (size_t i = 0; i < operands.size(); ++i) {
      const std::optional<Scale> scale = scale_in(old_, node, node.operands[i]);
      if (!scale) continue;
      std::vector<int> origins = before_reshape(old_, node.operands[i]).origins;
      origins.insert(origins.end(), node.origins.begin(), node.origins.end());
      builder_.set_origins(std::move(origins));
      const Value everywhere = builder_.broadcast(rebuilt_[scale->number], node.shape);
      operands[i] = builder_.apply(Fn::kMul, {everywhere, rebuilt_[scale->constant]});
    }
    return builder_.add(op, operands, node.type, node.shape);
  }
};

}  // namespace

Graph spread_scales(Graph graph) {
  const auto has_scale = [&](const Node& node) {
    return std::any_of(node.operands.begin(), node.operands.end(),
                       [&](Value operand) { return scale_in(graph, node, operand).has_value(); });
  };
  const bool is_needed = std::any_of(graph.nodes.begin(), graph.nodes.end(), has_scale);
  return is_needed ? Spreader(graph).run() : std::move(graph);
}

}  // namespace clpace
