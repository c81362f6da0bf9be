// Operators that have subgraphs.
#include "ort/api.h"
#include "ort/operators.h"

namespace clpace::ort {
namespace {

void check_if(const Node& node) {
  require(node.branches.size() == 2 && node.branches[0].outputs.size() == node.outputs.size() &&
              node.branches[1].outputs.size() == node.outputs.size(),
          "its branches do not match its outputs");
  require(!api().loses_inputs_of_branches, "taking it needs ONNX Runtime 1.27 or later");
}

// A plan holds one branch only.
Value take_branch(Call& c) {
  const std::vector<Value> results = c.follow(c.node.branches[c.integer(0) != 0 ? 1 : 0]);
  for (size_t i = 1; i < results.size(); ++i) c.further_outputs[i] = results[i];
  return results[0];
}

}  // namespace

Operators control_operators() {
  return {Operator{"If", 1, 25, kAny, take_branch}.planning({0}).limited(
      check_if, "every node of both branches must be supported")};
}

}  // namespace clpace::ort
