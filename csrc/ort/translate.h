#pragma once

#include "base/error.h"
#include "graph/graph.h"
#include "ort/model.h"

namespace clpace::ort {

// What is known of one of a subgraph's inputs when a plan is made.
struct Argument {
  Shape shape;
  std::optional<Constant> value;
  // Its elements again, if they may be open sizes.
  std::optional<Shape> sizes;
};

// Runs the action, and puts the node's name in front of its reason if it declines.
template <typename Action>
void naming(const Node& node, const Action& action) {
  try {
    action();
  } catch (const Unsupported& reason) {
    decline(node.op, " '", node.name, "': ", reason.what());
  }
}

// For each input, whether its value shapes the plan, as a shape or a list of axes does.
std::vector<bool> find_planned_inputs(const Subgraph& subgraph);

// The arguments without a value become the graph's inputs. Origins index the subgraph's nodes.
Graph translate(const Subgraph& subgraph, const std::vector<Argument>& arguments);

// The arguments, if the model's declarations are enough to make a plan.
std::optional<std::vector<Argument>> fixed_arguments(const Subgraph& subgraph);

}  // namespace clpace::ort
