#pragma once

#include "graph/builder.h"

namespace clpace {

// The base of a pass that makes a new graph from the live nodes of an old one. Going through
// Builder again folds and merges whatever the pass has exposed.
class Rebuilder {
 public:
  explicit Rebuilder(const Graph& graph)
      : old_(graph), users_(graph.users()), rebuilt_(graph.size()) {}
  virtual ~Rebuilder() = default;

  Graph run() && {
    for (const Value input : old_.inputs) {
      rebuilt_[input] = builder_.input(old_[input].type, old_[input].shape);
    }
    for (Value value = 0; value < old_.size(); ++value) {
      const Node& node = old_[value];
      if (users_[value].empty()) continue;
      builder_.set_origins(node.origins);
      if (node.constant) rebuilt_[value] = builder_.constant(*node.constant);
      if (node.op) rebuilt_[value] = rebuild(node, *node.op);
      if (node.levels) builder_.promise_levels(rebuilt_[value], *node.levels);
    }
    for (const Value output : old_.outputs) builder_.output(rebuilt_[output]);
    return std::move(builder_).finish();
  }

 protected:
  // What takes the place of an old operation. This one keeps it as it is.
  virtual Value rebuild(const Node& node, const op::Any& op) {
    return builder_.add(op, permute(rebuilt_, node.operands), node.type, node.shape);
  }

  const Graph& old_;
  std::vector<std::vector<Value>> users_;
  Builder builder_;
  // For each old value so far, the new one.
  std::vector<Value> rebuilt_;
};

}  // namespace clpace
