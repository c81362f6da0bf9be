#include "ort/provider.h"

#include <utility>

#include "ort/profiler.h"
#include "ort/saved_model.h"
#include "ort/selection.h"
#include "runtime/probe.h"

namespace clpace::ort {
namespace {

Options recording_if(bool generates_context, Options options) {
  options.recording |= generates_context;
  return options;
}

void fuse(OrtEpGraphSupportInfo* support, const std::vector<const OrtNode*>& nodes,
          bool takes_constants) {
  abi::FusionOptions fusion;
  fusion.drop_constant_initializers = takes_constants;
  check(api().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
}

}  // namespace

Provider::Provider(const Options& options, bool cpu_fallback, ContextSettings context)
    : backend_(Backend::open(recording_if(context.generates, options))),
      cpu_fallback_(cpu_fallback),
      context_(std::move(context)) {
  GetName = [](const abi::Provider*) { return kProviderName; };
  GetCapability = [](abi::Provider* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
    return guarded([&] { static_cast<Provider*>(self)->claim(graph, support); });
  };
  Compile = [](abi::Provider* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               abi::ComputeInfo** results, OrtNode** context_nodes) {
    return guarded([&] {
      static_cast<Provider*>(self)->compile(graphs, fused, count, results, context_nodes);
    });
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
    forget_open_events();
    return guarded([&] { static_cast<Provider*>(self)->warn_if_idle(); });
  };
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  // Branches are offered before their If, which can be taken only as long as they are untouched.
  const std::optional<Model> enclosing = read_enclosing_if(graph);
  if (enclosing && survey(*enclosing, backend_->device()).is_taken(0)) return;

  const Model model = read_model(graph);
  const std::vector<const OrtNode*> handles = nodes_of(graph);
  const bool is_refused = !admits(model);
  const auto is_compiled = [&](int index) { return is_own_context(model.nodes[index]); };
  // ONNX Runtime can put EPContext nodes only in the main graph, and only those of one call.
  if (context_.generates && (model.is_nested || partitions_ > 0)) return;
  for (const int index : identity_order(handles.size())) {
    if (model.nodes[index].provider.empty() && (is_refused || is_compiled(index))) {
      fuse(support, {handles[index]}, /*takes_constants=*/false);
      if (is_refused) return;
    }
  }

  frontend::Placement placement = survey(model, backend_->device());
  const auto partitions = find_partitions(model, placement, !cpu_fallback_);
  const auto work = [&](int i) { return typical_work(model, partitions[i]); };
  placement.keep_largest(partitions, work, backend_->options(), partitions_);

  early_plans_.clear();
  for (const frontend::Members& members : partitions) {
    if (cpu_fallback_ && placement.is_taken(members[0])) {
      placement.attempt(members, backend_->log(),
                        [&] { plan_early(Subgraph::of(model, members)); });
    }
    if (!placement.is_taken(members[0])) continue;
    fuse(support, permute(handles, members), /*takes_constants=*/true);
  }

  left_ = placement.left([&](int index) {
    return model.nodes[index].provider == kProviderName || is_compiled(index);
  });
  // Without fallback, ONNX Runtime is about to refuse the session, and will name no node.
  const LogLevel level = cpu_fallback_ ? LogLevel::kInfo : LogLevel::kWarning;
  for (const ModelNode& node : *left_) {
    backend_->log()(level, "leaving ", node.op, " '", node.name, "' to the CPU: ", node.reason);
  }
  if (partitions_ == 0)
    nothing_taken_.emplace(kRuntimeName, backend_, std::vector<ModelNode>(), left_);
}

bool Provider::admits(const Model& model) {
  if (model.is_nested || std::exchange(has_seen_model_, true)) return !refusal_;
  try {
    backend_->admit_model([&] { return digest_of(model); });
  } catch (const Error& error) {
    refusal_ = cat("clpace: ", error.what(), ", or for this one as ONNX Runtime rewrites it in ",
                   "another version or with other session options");
  }
  return !refusal_;
}

// The driver has to show what it can run while the nodes can still be declined.
void Provider::plan_early(const Subgraph& subgraph) {
  const auto arguments = fixed_arguments(subgraph);
  if (!arguments) return probe_driver(backend_);
  early_plans_.emplace(subgraph.edge_names(),
                       std::make_shared<Planned>(backend_, subgraph, *arguments));
}

void Provider::compile(const OrtGraph** graphs, const OrtNode** fused, size_t count,
                       abi::ComputeInfo** results, OrtNode** context_nodes) {
  if (refusal_) fail(*refusal_);
  std::vector<Model> models;
  ContextReader reader(context_, backend_);
  for (size_t i = 0; i < count; ++i) {
    const Model& model = models.emplace_back(read_model(graphs[i]));
    if (is_own_context(model.nodes.at(0))) reader.open(graphs[i], model);
  }
  std::optional<ContextWriter> writer;
  if (context_.generates && count > 0) writer.emplace(context_, backend_, graphs[0]);

  std::vector<std::unique_ptr<FusedNode>> nodes(count);
  for (size_t i = 0; i < count; ++i) {
    auto [model, backend] = is_own_context(models[i].nodes[0])
                                ? reader.load(models[i])
                                : ContextReader::Saved{std::move(models[i]), backend_};
    if (writer) writer->add(model, fused[i]);
    nodes[i] =
        std::make_unique<FusedNode>(std::move(model), fused[i], backend, left_, early_plans_);
  }
  if (writer) {
    for (Owned<OrtNode>& node : std::move(*writer).finish()) *context_nodes++ = node.release();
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
