// Operators that call subgraphs, which are translated in their place.
#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

// What a GPU computes in the time of the two more round trips that splitting the model costs.
constexpr double kMaxWastedOperations = 2e8;

Results composite(Call& call) { return call.call_body(0, 0); }

// A branch that runs whether it is chosen or not.
std::vector<Value> speculate(Call& call, size_t branch) {
  const Graph& graph = call.b.graph();
  const Value first = graph.size();
  std::vector<Value> results = call.call_body(branch, 1);
  double operations = 0;
  for (Value value = first; value < graph.size(); ++value) {
    const Node& node = graph[value];
    operations += operation_count(graph, node);
    require(!node.as<op::Gather>() || graph[node.operands[1]].constant.has_value(),
            "an index could fail the run in the branch that is not chosen");
  }
  require(operations <= kMaxWastedOperations, "its branches are too large to compute both");
  return results;
}

Results choose_branch(Call& call) {
  Builder& b = call.b;
  const Value condition = b.reshape(call.input(0), {});
  if (const auto known = b.known(condition)) {
    // A resize may choose the other one.
    for (const auto& body : call.node().bodies) {
      for (const Operation& node : body->model.nodes) {
        require(is_constant(call.input_tensor(0)) || operators().count(node.op) > 0, node.op,
                " in one of its branches is not supported");
      }
    }
    return call.call_body(known->integers()[0] != 0 ? 0 : 1, 1);
  }
  std::vector<Value> results = speculate(call, 0);
  const std::vector<Value> otherwise = speculate(call, 1);
  for (size_t i = 0; i < results.size(); ++i) {
    require(b.shape(results[i]) == b.shape(otherwise[i]), "its branches give different shapes");
    results[i] = b.apply(Fn::kSelect, {condition, results[i], otherwise[i]});
  }
  return results;
}

}  // namespace

Operators control_operators() {
  return {
      {"IF", 1, choose_branch, "see [subgraphs](tflite.md#subgraphs)"},
      {"STABLEHLO_COMPOSITE", 1, composite, "see [subgraphs](tflite.md#subgraphs)"},
  };
}

}  // namespace clpace::tflite
