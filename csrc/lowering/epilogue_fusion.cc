#include "lowering/epilogue_fusion.h"

#include <algorithm>

namespace clpace {
namespace {

// With kMaxEpilogueTensors, this keeps the arguments within what every device accepts.
constexpr size_t kMaxNodes = 40;

struct Group {
  bool anchored = false;
  int tensors = 1;  // an upper bound on those that the elementwise nodes read
};

int tensor_operands(const Graph& graph, const Node& node) {
  return static_cast<int>(std::count_if(node.operands.begin(), node.operands.end(), [&](Value v) {
    return !graph[v].constant || element_count(graph[v].shape) > 1;
  }));
}

}  // namespace

// Going backward, a node joins its users if they are all elementwise members of one group. The
// group runs at the place of its last node, so no cycle can form.
std::vector<std::vector<Value>> fuse_epilogues(const Graph& graph,
                                               const std::function<bool(Value)>& pads_in_place) {
  const auto users = graph.users();
  std::vector<std::vector<Value>> members(graph.size());
  std::vector<Group> groups(graph.size());
  std::vector<Value> root_of(graph.size());

  for (Value value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    if (users[value].empty() || node.operands.empty() || is_reindexing(node) ||
        node.as<op::Concat>())
      continue;
    const bool pads = node.as<op::Pad>() && pads_in_place(value);
    const bool elementwise = pads || node.as<op::Elementwise>() != nullptr;
    // A padding reads a mask as well.
    const int more_tensors = pads ? 1 : elementwise ? tensor_operands(graph, node) - 1 : 0;

    const auto group_of = [&](Value user) {
      return user != Graph::kCaller && graph[user].as<op::Elementwise>() ? root_of[user] : value;
    };
    Value root = group_of(users[value][0]);
    const bool joins = std::all_of(users[value].begin(), users[value].end(),
                                   [&](Value user) { return group_of(user) == root; }) &&
                       graph[root].shape == node.shape && members[root].size() < kMaxNodes &&
                       groups[root].tensors + more_tensors <= kMaxEpilogueTensors &&
                       (elementwise || !groups[root].anchored);
    if (!joins) root = value;
    root_of[value] = root;
    members[root].push_back(value);
    groups[root].anchored |= !elementwise;
    groups[root].tensors += more_tensors;
  }
  for (auto& group : members) std::reverse(group.begin(), group.end());
  return members;
}

}  // namespace clpace
