#include "ort/selection.h"

#include <algorithm>
#include <climits>
#include <set>

#include "base/error.h"
#include "ort/translate.h"

namespace clpace::ort {
namespace {

using frontend::Members;
using frontend::Placement;

// A node's stage is the most times that a path to it leaves the device. So no path between two
// taken nodes of one stage passes through the CPU, and no path leads to an earlier stage.
std::vector<int> find_stages(const Model& model, const Placement& placement) {
  const int count = static_cast<int>(model.nodes.size());
  std::vector<int> stages(count, 0);
  const std::vector<bool> waits = find_waiting_nodes(model, placement);
  std::vector<bool> prepares_weights(count);
  for (int index = 0; index < count; ++index) {
    const Node& node = model.nodes[index];
    for (const int earlier : node.predecessors) {
      const bool leaves_device =
          placement.is_taken(earlier) && (!placement.is_taken(index) || waits[index]);
      stages[index] = std::max(stages[index], stages[earlier] + (leaves_device ? 1 : 0));
    }
    prepares_weights[index] =
        placement.is_taken(index) &&
        std::all_of(node.inputs.begin(), node.inputs.end(), [&](auto* input) {
          return !input || input->constant ||
                 (input->producer != Tensor::kNoProducer && prepares_weights[input->producer]);
        });
  }
  // Weights are dequantized where they are used, so that they stay constants.
  for (int index = count - 1; index >= 0; --index) {
    if (!prepares_weights[index]) continue;
    int latest = INT_MAX;
    for (const Tensor* output : model.nodes[index].outputs) {
      if (!output) continue;
      for (const int user : output->consumers) {
        latest = std::min(latest, stages[user] - (placement.is_taken(user) ? 0 : 1));
      }
    }
    if (latest != INT_MAX) stages[index] = latest;
  }
  return stages;
}

// The connected sets of taken nodes within each stage, by one of their nodes.
std::map<int, Members> find_islands(const Model& model, const Placement& placement,
                                    const std::vector<int>& stages) {
  std::vector<int> leaders = identity_order(model.nodes.size());
  const auto leader_of = [&](int index) {
    while (leaders[index] != index) index = leaders[index] = leaders[leaders[index]];
    return index;
  };
  for (const int index : placement.taken()) {
    for (const int earlier : model.nodes[index].predecessors) {
      if (!placement.is_taken(earlier) || stages[index] != stages[earlier]) continue;
      const int leader = leader_of(earlier);
      leaders[leader_of(index)] = leader;
    }
  }
  std::map<int, Members> islands;
  for (const int index : placement.taken()) islands[leader_of(index)].push_back(index);
  return islands;
}

// The tensors whose sizes depend on the values of the model's inputs, and not just on their shapes.
std::set<const Tensor*> find_sized_by_data(const Model& model) {
  static const std::set<std::string> sources = {"Compress", "NonMaxSuppression", "NonZero",
                                                "Unique"};
  std::set<const Tensor*> found;
  const auto is_found = [&](const Tensor* tensor) { return found.count(tensor) > 0; };
  for (const Node& node : model.nodes) {
    if (sources.count(node.op) == 0 &&
        std::none_of(node.inputs.begin(), node.inputs.end(), is_found)) {
      continue;
    }
    for (const Tensor* output : node.outputs) {
      if (output && !output->has_fixed_shape()) found.insert(output);
    }
  }
  return found;
}

// The subgraph at a plausible size, if its symbolic sizes allow one.
std::optional<Graph> sample(const Subgraph& subgraph,
                            const std::set<const Tensor*>& sized_by_data = {}) {
  const auto has_rank = [](const Tensor* input) { return input->shape.has_value(); };
  if (!std::all_of(subgraph.inputs.begin(), subgraph.inputs.end(), has_rank)) return std::nullopt;
  for (const int64_t size : frontend::kTypicalSizes) {
    std::vector<Argument> arguments;
    bool is_open = false;
    for (const Tensor* input : subgraph.inputs) {
      Shape shape = input->shape.value_or(Shape());
      if (sized_by_data.count(input) > 0) {
        std::replace(shape.begin(), shape.end(), int64_t{-1}, frontend::kTypicalCount);
      }
      if (!shape.empty() && shape[0] < 0) shape[0] = 1;
      is_open |= std::count(shape.begin(), shape.end(), -1) > 0;
      std::replace(shape.begin(), shape.end(), int64_t{-1}, size);
      arguments.push_back({shape});
    }
    try {
      return translate(subgraph, arguments);
    } catch (const Unsupported&) {
      if (!is_open) break;
    }
  }
  return std::nullopt;
}

bool is_heavy(const Node& node) {
  const auto has_heavy_node = [](const Branch& branch) {
    return std::any_of(branch.nodes.begin(), branch.nodes.end(), is_heavy);
  };
  return contains(node.op, "Conv") || contains(node.op, "MatMul") || node.op == "Gemm" ||
         std::any_of(node.branches.begin(), node.branches.end(), has_heavy_node);
}

// An island whose sizes depend on data needs a new plan in most runs.
void leave_if_it_does_not_pay(const Model& model, Placement& placement, const Members& island,
                              const std::set<const Tensor*>& sized_by_data) {
  const Subgraph subgraph = Subgraph::of(model, island);
  const bool changes =
      std::any_of(subgraph.inputs.begin(), subgraph.inputs.end(),
                  [&](const Tensor* input) { return sized_by_data.count(input) > 0; });
  const auto graph = changes ? sample(subgraph, sized_by_data) : std::nullopt;
  if (!graph)
    return placement.leave_if_too_small(island, [&] { return typical_work(model, island); });
  const frontend::Work work = frontend::work_of(*graph);
  if (work.repays_transfers && !work.repays_planning(island.size())) {
    return placement.leave(
        island,
        "its sizes depend on data, and its partition is too small to repay a plan for each");
  }
  placement.leave_if_too_small(island, [&] { return work; });
}

}  // namespace

std::vector<Members> find_partitions(const Model& model, Placement& placement,
                                     bool take_every_island) {
  const std::vector<int> stages = find_stages(model, placement);
  if (!take_every_island) {
    const std::set<const Tensor*> sized_by_data = find_sized_by_data(model);
    for (const auto& island : find_islands(model, placement, stages)) {
      leave_if_it_does_not_pay(model, placement, island.second, sized_by_data);
    }
  }
  std::vector<Members> by_stage(stages.size());
  for (const int index : placement.taken()) by_stage[stages[index]].push_back(index);
  by_stage.erase(std::remove(by_stage.begin(), by_stage.end(), Members()), by_stage.end());
  return by_stage;
}

frontend::Work typical_work(const Model& model, const Members& members) {
  if (const auto graph = sample(Subgraph::of(model, members))) return frontend::work_of(*graph);
  const auto is_heavy_member = [&](int index) { return is_heavy(model.nodes[index]); };
  return {static_cast<double>(members.size()),
          std::any_of(members.begin(), members.end(), is_heavy_member)};
}

}  // namespace clpace::ort
