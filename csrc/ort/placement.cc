#include "ort/placement.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "base/error.h"
#include "ort/support.h"
#include "ort/translate.h"
#include "runtime/partition.h"

namespace clpace::ort {
namespace {

using Members = std::vector<int>;

// A node's stage is the most times that a path to it leaves the device. So no path between two
// supported nodes of one stage passes through the CPU, and no path leads to an earlier stage.
std::vector<int> find_stages(const Model& model, const std::vector<bool>& supported) {
  const int count = static_cast<int>(model.nodes.size());
  std::vector<int> stages(count, 0);
  std::vector<bool> prepares_weights(count);
  for (int index = 0; index < count; ++index) {
    const Node& node = model.nodes[index];
    for (const int earlier : node.predecessors) {
      const bool leaves_device = supported[earlier] && !supported[index];
      stages[index] = std::max(stages[index], stages[earlier] + (leaves_device ? 1 : 0));
    }
    prepares_weights[index] =
        supported[index] && std::all_of(node.inputs.begin(), node.inputs.end(), [&](auto* input) {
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
        latest = std::min(latest, stages[user] - (supported[user] ? 0 : 1));
      }
    }
    if (latest != INT_MAX) stages[index] = latest;
  }
  return stages;
}

// The connected sets of supported nodes within each stage.
std::vector<Members> find_islands(const Model& model, const std::vector<bool>& supported,
                                  const std::vector<int>& stages) {
  std::vector<int> leaders(model.nodes.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](int index) {
    while (leaders[index] != index) index = leaders[index] = leaders[leaders[index]];
    return index;
  };
  const int count = static_cast<int>(leaders.size());
  for (int index = 0; index < count; ++index) {
    for (const int earlier : model.nodes[index].predecessors) {
      if (supported[index] && supported[earlier] && stages[index] == stages[earlier]) {
        const int leader = leader_of(earlier);
        leaders[leader_of(index)] = leader;
      }
    }
  }
  std::vector<Members> islands(count);
  for (int index = 0; index < count; ++index) {
    if (supported[index]) islands[leader_of(index)].push_back(index);
  }
  islands.erase(std::remove(islands.begin(), islands.end(), Members()), islands.end());
  return islands;
}

// The subgraph at a plausible size, if its symbolic sizes allow that one.
std::optional<Graph> sample(const Subgraph& subgraph) {
  constexpr int64_t kTypicalSize = 128;
  std::vector<Argument> arguments;
  for (const Tensor* input : subgraph.inputs) {
    if (!input->shape) return std::nullopt;
    Shape shape = *input->shape;
    if (!shape.empty() && shape[0] < 0) shape[0] = 1;
    std::replace(shape.begin(), shape.end(), int64_t{-1}, kTypicalSize);
    arguments.push_back({shape});
  }
  try {
    return translate(subgraph, arguments);
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

bool pays(const Subgraph& island) {
  if (const auto graph = sample(island)) return repays_transfers(*graph);
  return std::any_of(island.nodes.begin(), island.nodes.end(), [](const Node* node) {
    return contains(node->op, "Conv") || contains(node->op, "MatMul") || node->op == "Gemm";
  });
}

double work_in(const Subgraph& subgraph) {
  const auto graph = sample(subgraph);
  if (!graph) return static_cast<double>(subgraph.nodes.size());
  double operations = 0;
  for (const auto& node : graph->nodes) operations += operation_count(*graph, node);
  return operations;
}

void leave(Placement& placement, const Members& members, const char* reason) {
  for (const int index : members) placement.reasons[index] = reason;
}

void keep_largest(const Model& model, size_t count, Placement& placement) {
  if (placement.partitions.size() <= count) return;
  std::multimap<double, Members, std::greater<>> by_work;
  for (Members& members : placement.partitions) {
    const double work = work_in(Subgraph::of(model, members));
    by_work.emplace(work, std::move(members));
  }
  placement.partitions.clear();
  for (const auto& [work, members] : by_work) {
    if (placement.partitions.size() < count) {
      placement.partitions.push_back(members);
    } else {
      leave(placement, members, "its partition is beyond max_delegated_partitions");
    }
  }
}

}  // namespace

Placement place(const Model& model, const Backend& backend, bool take_every_island,
                size_t max_partitions) {
  Placement placement{{}, find_obstacles(model, backend.device())};
  std::vector<bool> supported;
  supported.reserve(placement.reasons.size());
  for (const std::string& reason : placement.reasons) supported.push_back(reason.empty());
  const bool is_whole =
      !model.is_nested && std::count(supported.begin(), supported.end(), false) == 0;

  const std::vector<int> stages = find_stages(model, supported);
  std::map<int, Members> by_stage;
  for (const Members& island : find_islands(model, supported, stages)) {
    if (is_whole || take_every_island || pays(Subgraph::of(model, island))) {
      Members& members = by_stage[stages[island[0]]];
      members.insert(members.end(), island.begin(), island.end());
    } else {
      leave(placement, island, "its island is too small to repay the transfers");
    }
  }
  for (auto& [stage, members] : by_stage) {
    std::sort(members.begin(), members.end());
    placement.partitions.push_back(std::move(members));
  }
  keep_largest(model, max_partitions, placement);
  return placement;
}

}  // namespace clpace::ort
