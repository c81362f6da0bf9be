#include "ort/fused_node.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "opencl/heap.h"
#include "opencl/process.h"
#include "ort/device_memory.h"
#include "ort/profiler.h"

namespace clpace::ort {
namespace {

Model with_own_weights(Model model) {
  for (auto& [name, tensor] : model.tensors) {
    if (auto& weights = tensor.constant) weights = weights->owned();
  }
  return model;
}

// Planning needs some inputs' values on the host.
const void* readable(const void* data, size_t bytes, std::vector<std::byte>& copy) {
  if (!cl::Heap::find(data)) return data;
  copy.resize(bytes);
  cl::Heap::copy(data, copy.data(), bytes);
  return copy.data();
}

}  // namespace

Planned::Planned(const std::shared_ptr<Backend>& backend, const Subgraph& subgraph,
                 std::vector<Argument> made_for)
    : arguments(std::move(made_for)), outputs(subgraph.outputs.size()) {
  Graph graph = translated(subgraph);
  // An early plan outlives the weights that the runtime lent, and may have to compile again.
  for (clpace::Node& node : graph.nodes) {
    if (node.constant && backend->target().half()) node.constant = node.constant->owned();
  }
  plan = std::make_shared<Plan>(backend, graph, names_of(subgraph.nodes));
}

Planned::Planned(Partition& partition, const Subgraph& subgraph, std::vector<Argument> made_for)
    : arguments(std::move(made_for)), outputs(subgraph.outputs.size()) {
  plan = partition.reshape([&] { return translated(subgraph); });
}

Graph Planned::translated(const Subgraph& subgraph) {
  Graph graph = translate(subgraph, arguments);
  inputs.reserve(graph.inputs.size());
  for (const Value output : graph.outputs) output_shapes.push_back(graph[output].shape);
  return graph;
}

FusedNode::FusedNode(Model model, const OrtNode* fused, std::shared_ptr<Backend> backend,
                     NodesLeft left, const EarlyPlans& early_plans)
    : backend_(std::move(backend)),
      model_(with_own_weights(std::move(model))),
      subgraph_(Subgraph::of(model_, identity_order(model_.nodes.size()))),
      slots_(find_slots(subgraph_, fused)),
      is_planned_(find_planned_inputs(subgraph_)),
      partition_(kRuntimeName, backend_, model_.describe(), std::move(left)) {
  CreateState = [](ComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  Compute = [](ComputeInfo* self, void*, OrtKernelContext* context) {
    return guarded([&] { static_cast<FusedNode*>(self)->run(context); });
  };
  ReleaseState = [](ComputeInfo*, void*) {};
  for (const Tensor* each : subgraph_.inputs) thresholds_.push_back(Thresholds::of(model_, *each));

  if (const auto early = early_plans.find(subgraph_.edge_names()); early != early_plans.end()) {
    remember(early->second);
  } else if (const auto arguments = fixed_arguments(subgraph_)) {
    remember(make_plan(*arguments));
  }
}

void FusedNode::run(OrtKernelContext* context) {
  cl::require_unforked();
  const std::shared_ptr<Planned> planned = plan_for(context);
  const std::lock_guard lock(planned->mutex);
  planned->inputs.clear();
  for (size_t i = 0; i < is_planned_.size(); ++i) {
    if (!is_planned_[i]) planned->inputs.push_back(input(context, i).data);
  }
  for (size_t i = 0; i < planned->outputs.size(); ++i) {
    const Shape& sizes = planned->output_shapes[i];
    std::array<int64_t, kMaxRank> shape{};
    std::copy(sizes.begin(), sizes.end(), shape.begin());
    OrtValue* value = nullptr;
    check(api().KernelContext_GetOutput(context, slots_.outputs[i], shape.data(), sizes.size(),
                                        &value));
    check(api().GetTensorMutableData(value, &planned->outputs[i]));
    require_memory(value, planned->outputs[i]);
  }
  const auto run = [&] { planned->plan->run(planned->inputs.data(), planned->outputs.data()); };
  is_profiled() ? profile(*planned->plan, run) : run();
}

TensorData FusedNode::input(const OrtKernelContext* context, size_t index) const {
  const OrtValue* value = nullptr;
  check(api().KernelContext_GetInput(context, slots_.inputs[index], &value));
  if (value == nullptr) fail("clpace: the input ", subgraph_.inputs[index]->name, " is missing");
  const TensorData tensor(value);
  require_memory(value, tensor.data);
  return tensor;
}

bool FusedNode::fits(const Planned& planned, const OrtKernelContext* context) const {
  for (size_t i = 0; i < planned.arguments.size(); ++i) {
    const Shape& shape = planned.arguments[i].shape;
    const std::optional<Constant>& value = planned.arguments[i].value;
    const TensorData given = input(context, i);
    if (!std::equal(shape.begin(), shape.end(), given.sizes, given.sizes + given.rank))
      return false;
    if (!value || element_count(shape) == 0) continue;
    const size_t bytes = element_count(shape) * size_of(value->type);
    std::vector<std::byte> copy;
    const void* data = readable(given.data, bytes, copy);
    const std::optional<Thresholds>& thresholds = thresholds_[i];
    if (thresholds ? thresholds->separate(value->storage.get(), data)
                   : std::memcmp(value->storage.get(), data, bytes) != 0) {
      return false;
    }
  }
  return true;
}

std::shared_ptr<Planned> FusedNode::plan_for(const OrtKernelContext* context) {
  const std::lock_guard lock(plans_mutex_);
  const auto found = std::find_if(plans_.begin(), plans_.end(),
                                  [&](const auto& planned) { return fits(*planned, context); });
  if (found == plans_.end()) {
    std::vector<Argument> arguments(is_planned_.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const TensorData given = input(context, i);
      arguments[i].shape = given.shape();
      if (!is_planned_[i]) continue;
      const DType type = subgraph_.inputs[i]->known_type();
      std::vector<std::byte> copy;
      const void* data = readable(given.data, element_count(given.shape()) * size_of(type), copy);
      arguments[i].value = Constant::copy(type, given.shape(), data);
    }
    remember(make_plan(arguments));
  } else if (found != plans_.begin()) {
    plans_.splice(plans_.begin(), plans_, found);
    partition_.report_on(plans_.front()->plan);
  }
  return plans_.front();
}

void FusedNode::remember(std::shared_ptr<Planned> planned) {
  partition_.report_on(planned->plan);
  plans_.push_front(std::move(planned));
  int64_t bytes = 0;
  for (const auto& each : plans_) bytes += each->plan->added_bytes();
  while (plans_.size() > kMaxPlans) {
    const Plan& oldest = *plans_.back()->plan;
    if (oldest.is_open() && plans_.size() <= kMaxOpenPlans && bytes <= kMaxAddedBytes) break;
    bytes -= oldest.added_bytes();
    plans_.pop_back();
  }
}

// A second value of a planned input may be just the other side of a branch. A third is a size.
bool FusedNode::sizes_change(const std::vector<Argument>& arguments) const {
  if (backend_->options().expects_new_sizes && !fixed_arguments(subgraph_)) return true;
  if (plans_.size() != 1) return !plans_.empty();
  return !std::equal(arguments.begin(), arguments.end(), plans_.front()->arguments.begin(),
                     [](const Argument& a, const Argument& b) { return a.shape == b.shape; });
}

std::shared_ptr<Planned> FusedNode::make_plan(const std::vector<Argument>& arguments) {
  try {
    if (sizes_change(arguments)) return std::make_shared<Planned>(partition_, subgraph_, arguments);
    return std::make_shared<Planned>(backend_, subgraph_, arguments);
  } catch (const Error& error) {
    std::vector<std::string> shapes(arguments.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      shapes[i] = cat(subgraph_.inputs[i]->name, ' ', arguments[i].shape);
    }
    fail("clpace cannot run on ", join(shapes, ", "), ": ", error.what());
  }
}

}  // namespace clpace::ort
