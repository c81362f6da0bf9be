#include "ort/selection.h"

#include <algorithm>
#include <climits>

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
  std::vector<bool> prepares_weights(count);
  for (int index = 0; index < count; ++index) {
    const Node& node = model.nodes[index];
    for (const int earlier : node.predecessors) {
      const bool leaves_device = placement.is_taken(earlier) && !placement.is_taken(index);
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

// The subgraph at a plausible size, if its symbolic sizes allow that one.
std::optional<Graph> sample(const Subgraph& subgraph) {
  std::vector<Argument> arguments;
  for (const Tensor* input : subgraph.inputs) {
    if (!input->shape) return std::nullopt;
    Shape shape = *input->shape;
    if (!shape.empty() && shape[0] < 0) shape[0] = 1;
    std::replace(shape.begin(), shape.end(), int64_t{-1}, frontend::kTypicalSizes[0]);
    arguments.push_back({shape});
  }
  try {
    return translate(subgraph, arguments);
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<Members> find_partitions(const Model& model, Placement& placement,
                                     bool take_every_island) {
  const std::vector<int> stages = find_stages(model, placement);
  if (!take_every_island) {
    for (const auto& island : find_islands(model, placement, stages)) {
      placement.leave_if_too_small(island.second,
                                   [&] { return typical_work(model, island.second); });
    }
  }
  std::vector<Members> by_stage(stages.size());
  for (const int index : placement.taken()) by_stage[stages[index]].push_back(index);
  by_stage.erase(std::remove(by_stage.begin(), by_stage.end(), Members()), by_stage.end());
  return by_stage;
}

frontend::Work typical_work(const Model& model, const Members& members) {
  if (const auto graph = sample(Subgraph::of(model, members))) return frontend::work_of(*graph);
  const auto is_heavy = [&](int index) {
    const std::string& op = model.nodes[index].op;
    return contains(op, "Conv") || contains(op, "MatMul") || op == "Gemm";
  };
  return {static_cast<double>(members.size()),
          std::any_of(members.begin(), members.end(), is_heavy)};
}

}  // namespace clpace::ort
