#include "ort/provider.h"

#include "ort/selection.h"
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
  OnRunStart = [](abi::Provider* self, const OrtRunOptions*) {
    return guarded([&] { static_cast<Provider*>(self)->warn_if_idle(); });
  };
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  // Branches are offered before their If, which can be taken only as long as they are untouched.
  const std::optional<Model> enclosing = read_enclosing_if(graph);
  if (enclosing && survey(*enclosing, backend_->device()).is_taken(0)) return;

  const Model model = read_model(graph);
  frontend::Placement placement = survey(model, backend_->device());
  const auto partitions = find_partitions(model, placement, !cpu_fallback_);
  const auto work = [&](int i) { return typical_work(model, partitions[i]); };
  placement.keep_largest(partitions, work, backend_->options(), partitions_);

  const std::vector<const OrtNode*> handles = nodes_of(graph);
  abi::FusionOptions fusion;
  fusion.drop_constant_initializers = true;
  early_plans_.clear();
  for (const frontend::Members& members : partitions) {
    if (cpu_fallback_ && placement.is_taken(members[0])) {
      placement.attempt(members, backend_->log(),
                        [&] { plan_early(Subgraph::of(model, members)); });
    }
    if (!placement.is_taken(members[0])) continue;
    const std::vector<const OrtNode*> nodes = permute(handles, members);
    check(api().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
  }

  left_ = placement.left([&](int index) { return model.nodes[index].provider == kProviderName; });
  // Without fallback, ONNX Runtime is about to refuse the session, and will name no node.
  const LogLevel level = cpu_fallback_ ? LogLevel::kInfo : LogLevel::kWarning;
  for (const ModelNode& node : *left_) {
    backend_->log()(level, "leaving ", node.op, " '", node.name, "' to the CPU: ", node.reason);
  }
  if (partitions_ == 0)
    nothing_taken_.emplace(kRuntimeName, backend_, std::vector<ModelNode>(), left_);
}

// The driver has to show what it can run while the nodes can still be declined.
void Provider::plan_early(const Subgraph& subgraph) {
  const auto arguments = fixed_arguments(subgraph);
  if (!arguments) return probe_driver(backend_);
  early_plans_.emplace(subgraph.edge_names(),
                       std::make_shared<Planned>(backend_, subgraph, *arguments));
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

// The session lists the provider all the same. Only a run shows that no more graphs will come.
void Provider::warn_if_idle() {
  if (partitions_ > 0 || has_warned_.exchange(true)) return;
  backend_->log()(LogLevel::kWarning, "no node was taken, so the whole model runs on the CPU. ",
                  "`clpace run MODEL` gives the reasons");
}

}  // namespace clpace::ort
