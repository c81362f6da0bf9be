#pragma once

#include <optional>
#include <vector>

#include "graph/levels.h"
#include "graph/ops.h"

namespace clpace {

// A tensor in a graph, named by the index of the node that defines it.
using Value = int;

// An input, a constant or an operation.
struct Node {
  DType type = DType::kF32;
  Shape shape;
  std::optional<Constant> constant;
  std::optional<op::Any> op;
  std::vector<Value> operands;
  // The front end's numbers for the model's nodes that this one stands for.
  std::vector<int> origins;
  std::optional<Levels> levels;

  template <typename Op>
  const Op* as() const {
    return op ? std::get_if<Op>(&*op) : nullptr;
  }
  template <typename Op>
  Op* as() {
    return op ? std::get_if<Op>(&*op) : nullptr;
  }
};

// Operands come before their users, and every shape is known. An output may be an input, a
// constant, or another output.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  // The ascending positions of the inputs that are state: they stay on the device, and take the
  // values of as many last outputs after each run.
  std::vector<size_t> state_inputs;

  const Node& operator[](Value value) const { return nodes[value]; }
  Value size() const { return static_cast<Value>(nodes.size()); }

  // For each value, the nodes that read it on the way to an output. Being an output counts as a
  // use by kCaller. A value without users is dead.
  static constexpr Value kCaller = -1;
  std::vector<std::vector<Value>> users() const;
};

// The view of a node that only re-indexes, given its operand's. Nothing for any other node, and for
// a Reshape that has to move elements.
std::optional<View> reindexed(const Node& node, const View& operand);
bool is_reindexing(const Node& node);

// Arithmetic operations that the node needs, counting a multiply-add as two.
Size operation_count(const Graph& graph, const Node& node);

}  // namespace clpace
