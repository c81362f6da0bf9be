#include "frontend/placement.h"

#include <map>

#include "base/caught.h"
#include "graph/limits.h"

namespace clpace::frontend {

Work work_of(const Graph& graph) {
  // What a CPU core computes while the device is woken and waited for, and while an element
  // crosses.
  constexpr double kOperationsPerRoundTrip = 2e6;
  constexpr double kOperationsPerElement = 8;
  // A CPU sorts and interpolates one number at a time, with a branch for each.
  constexpr double kScalarSlowdown = 50;
  double operations = 0;
  double elements = 0;
  for (const Node& node : graph.nodes) {
    const bool is_scalar = node.as<op::Warp>() || node.as<op::Merge>();
    operations += operation_count(graph, node) * (is_scalar ? kScalarSlowdown : 1);
  }
  for (const Value input : graph.inputs) elements += element_count(graph[input].shape);
  for (const Value output : graph.outputs) elements += element_count(graph[output].shape);
  return {operations, operations > kOperationsPerRoundTrip + kOperationsPerElement * elements};
}

bool Work::repays_planning(size_t nodes) const {
  constexpr double kOperationsPerPlannedNode = 1e6;  // about 50 microseconds
  return operations > kOperationsPerPlannedNode * nodes;
}

Placement::Placement(std::vector<ModelNode> nodes, bool is_nested,
                     const std::function<void(int)>& check)
    : nodes_(std::move(nodes)) {
  for (const int node : identity_order(nodes_.size())) {
    try {
      require_node_count(nodes_.size());
      check(node);
    } catch (const Unsupported& reason) {
      nodes_[node].reason = reason.what();
    }
  }
  takes_any_size_ = !is_nested && taken().size() == nodes_.size();
}

Members Placement::taken() const {
  Members members;
  for (const int node : identity_order(nodes_.size())) {
    if (is_taken(node)) members.push_back(node);
  }
  return members;
}

void Placement::leave(const Members& members, const std::string& reason) {
  for (const int node : members) {
    nodes_[node].reason = reason;
    nodes_[node].is_stranded = true;
  }
}

void Placement::leave_if_too_small(const Members& members, const std::function<Work()>& work) {
  if (takes_any_size_ || work().repays_transfers) return;
  leave(members, "its partition is too small to repay the transfers");
}

void Placement::keep_largest(const std::vector<Members>& partitions,
                             const std::function<Work(int)>& work, const Options& options,
                             size_t used) {
  const size_t limit = options.max_delegated_partitions;
  if (used + partitions.size() <= limit) return;
  std::multimap<double, int, std::greater<>> ranked;
  for (const int i : identity_order(partitions.size())) ranked.emplace(work(i).operations, i);
  for (const auto& [operations, i] : ranked) {
    if (++used > limit) leave(partitions[i], cat("max_delegated_partitions is ", limit));
  }
}

void Placement::attempt(const Members& members, const Log& log,
                        const std::function<void()>& prepare) {
  try {
    prepare();
  } catch (...) {
    log(LogLevel::kWarning, "leaving ", members.size(), " nodes to the CPU: ", caught_message());
    for (const int node : members) nodes_[node].reason = caught_message();
  }
}

NodesLeft Placement::left(const std::function<bool(int)>& is_omitted) const {
  auto left = std::make_shared<std::vector<ModelNode>>();
  for (const int node : identity_order(nodes_.size())) {
    if (!is_taken(node) && !(is_omitted && is_omitted(node))) left->push_back(nodes_[node]);
  }
  return left;
}

}  // namespace clpace::frontend
