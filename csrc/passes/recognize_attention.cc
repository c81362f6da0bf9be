#include <map>

#include "passes/attention_matcher.h"
#include "passes/passes.h"
#include "passes/rebuilder.h"

namespace clpace {
namespace {

using Match = AttentionMatch;

class Replacer : public Rebuilder {
 public:
  Replacer(const Graph& graph, std::map<const Node*, Match> matches)
      : Rebuilder(graph), matches_(std::move(matches)) {}

 private:
  Value rebuild(const Node& node, const op::Any& op) override {
    const auto found = matches_.find(&node);
    if (found == matches_.end()) return Rebuilder::rebuild(node, op);
    const Match& match = found->second;
    builder_.set_origins(match.origins);
    std::vector<Value> operands;
    operands.reserve(match.factors.size() + match.mask_operands.size());
    for (const Matrices& factor : match.factors) {
      Value x = rebuilt_[factor.value];
      if (factor.is_transposed) x = builder_.transpose(x, matrix_transposition(builder_.rank(x)));
      const Shape& stack = match.batch_and_heads;
      operands.push_back(restacked(x, {stack[0], stack[1] / factor.repeats}));
    }
    for (const auto& [value, stack, is_negated] : match.mask_operands) {
      const Value x = is_negated ? builder_.apply(Fn::kNeg, {rebuilt_[value]}) : rebuilt_[value];
      const Value repeated = builder_.broadcast(x, stacked(stack, builder_.shape(x)));
      operands.push_back(restacked(repeated, match.batch_and_heads));
    }
    return builder_.reshape(builder_.attention(match.attention, operands), node.shape);
  }

  Value restacked(Value x, const Shape& stack) {
    return builder_.reshape(x, stacked(stack, builder_.shape(x)));
  }

  std::map<const Node*, Match> matches_;
};

}  // namespace

Graph recognize_attention(Graph graph) {
  const auto users = graph.users();
  std::map<const Node*, Match> matches;
  for (Value value = 0; value < graph.size(); ++value) {
    if (users[value].empty() || !graph[value].as<op::MatMul>()) continue;
    if (auto match = match_attention(graph, users, value))
      matches[&graph[value]] = std::move(*match);
  }
  return matches.empty() ? std::move(graph) : Replacer(graph, std::move(matches)).run();
}

}  // namespace clpace
