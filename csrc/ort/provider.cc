#include "ort/provider.h"

#include "ort/reader.h"
#include "runtime/probe.h"

namespace clpace::ort {

Provider::Provider(const Options& options, bool cpu_fallback)
    : backend_(Backend::open(options)), cpu_fallback_(cpu_fallback) {
  GetName = [](const abi::Provider*) { return kProviderName; };
  GetCapability = [](abi::Provider* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
    return guarded([&] { static_cast<Provider*>(self)->claim(graph, support); });
  };
  Compile = [](abi::Provider* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               abi::ComputeInfo** results, OrtNode**) {
    return guarded([&] { static_cast<Provider*>(self)->compile(graphs, fused, count, results); });
  };
  ReleaseNodeComputeInfos = [](abi::Provider*, abi::ComputeInfo** infos, size_t count) {
    for (size_t i = 0; i < count; ++i) delete static_cast<FusedNode*>(infos[i]);
  };
  // The core moves channels itself, and can then cancel the model's own transposes as well.
  GetPreferredDataLayout = [](abi::Provider*, int* layout) -> OrtStatus* {
    *layout = abi::kChannelsFirst;
    return nullptr;
  };
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  const Model model = read_model(graph);
  const size_t allowed = backend_->options().max_delegated_partitions - partitions_;
  Placement placement = place(model, *backend_, !cpu_fallback_, allowed);
  if (cpu_fallback_) plan_early(model, placement);

  const std::vector<const OrtNode*> handles = nodes_of(graph);
  abi::FusionOptions fusion;
  fusion.drop_constant_initializers = true;
  for (const std::vector<int>& members : placement.partitions) {
    const std::vector<const OrtNode*> nodes = permute(handles, members);
    check(api().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
  }

  // Without fallback, ONNX Runtime is about to refuse the session, and will name no node.
  const LogLevel level = cpu_fallback_ ? LogLevel::kInfo : LogLevel::kWarning;
  std::vector<ModelNode> left;
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    const Node& node = model.nodes[i];
    const std::string& reason = placement.reasons[i];
    if (reason.empty() || node.provider == kProviderName) continue;
    left.push_back({node.name, node.op, reason});
    backend_->log()(level, "leaving ", node.op, " '", node.name, "' to the CPU: ", reason);
  }
  left_ = std::make_shared<std::vector<ModelNode>>(std::move(left));
  if (partitions_ == 0)
    nothing_taken_.emplace(kRuntimeName, backend_, std::vector<ModelNode>(), left_);
}

// ONNX Runtime takes no node back once it is claimed, so the driver has to show now what it can
// run.
void Provider::plan_early(const Model& model, Placement& placement) {
  early_plans_.clear();
  std::vector<std::vector<int>> working;
  for (std::vector<int>& members : placement.partitions) {
    try {
      Subgraph subgraph = Subgraph::of(model, members);
      subgraph.sort_edges();
      if (const auto arguments = fixed_arguments(subgraph)) {
        early_plans_.emplace(subgraph.edge_names(), Planned::make(backend_, subgraph, *arguments));
      } else {
        probe_driver(backend_);
      }
      working.push_back(std::move(members));
    } catch (...) {
      const std::string reason = caught_message();
      backend_->log()(LogLevel::kWarning, "leaving ", members.size(),
                      " nodes to the CPU: ", reason);
      for (const int index : members) placement.reasons[index] = reason;
    }
  }
  placement.partitions = std::move(working);
}

void Provider::compile(const OrtGraph** graphs, const OrtNode** fused, size_t count,
                       abi::ComputeInfo** results) {
  std::vector<std::unique_ptr<FusedNode>> nodes(count);
  for (size_t i = 0; i < count; ++i) {
    nodes[i] = std::make_unique<FusedNode>(graphs[i], fused[i], backend_, left_, early_plans_);
  }
  early_plans_.clear();
  for (size_t i = 0; i < count; ++i) results[i] = nodes[i].release();
  partitions_ += count;
  nothing_taken_.reset();
}

}  // namespace clpace::ort
