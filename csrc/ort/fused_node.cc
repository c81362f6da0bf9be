#include "ort/fused_node.h"

#include <algorithm>

#include "base/error.h"
#include "ort/reader.h"

namespace clpace::ort {
namespace {

Model with_own_weights(Model model) {
  for (auto& [name, tensor] : model.tensors) {
    if (auto& weights = tensor.constant) {
      weights = Constant::copy(weights->type, weights->view.shape, weights->storage.get());
    }
  }
  return model;
}

std::vector<ModelNode> describe(const Model& model) {
  std::vector<ModelNode> nodes;
  nodes.reserve(model.nodes.size());
  for (const Node& node : model.nodes) nodes.push_back({node.name, node.op});
  return nodes;
}

Planned::Key key_of(const std::vector<Argument>& arguments) {
  Planned::Key key;
  for (const auto& [shape, value] : arguments) {
    key.emplace_back(shape, value ? value->bytes() : std::vector<std::byte>());
  }
  return key;
}

}  // namespace

Planned Planned::make(const std::shared_ptr<Backend>& backend, const Subgraph& subgraph,
                      const std::vector<Argument>& arguments) {
  const Graph graph = translate(subgraph, arguments);
  Planned planned{key_of(arguments)};
  for (const Value output : graph.outputs) planned.output_shapes.push_back(graph[output].shape);
  std::vector<std::string> names;
  names.reserve(subgraph.nodes.size());
  for (const Node* node : subgraph.nodes) names.push_back(node->name);
  planned.plan = std::make_shared<Plan>(backend, graph, names);
  return planned;
}

FusedNode::FusedNode(const OrtGraph* graph, const OrtNode* fused, std::shared_ptr<Backend> backend,
                     NodesLeft left, const EarlyPlans& early_plans)
    : backend_(std::move(backend)),
      model_(with_own_weights(read_model(graph))),
      subgraph_(read_fused(model_, fused)),
      slots_(subgraph_.sort_edges()),
      is_planned_(find_planned_inputs(subgraph_)),
      partition_(kRuntimeName, backend_, describe(model_), std::move(left)) {
  CreateState = [](ComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  Compute = [](ComputeInfo* self, void*, OrtKernelContext* context) {
    return guarded([&] { static_cast<FusedNode*>(self)->run(context); });
  };
  ReleaseState = [](ComputeInfo*, void*) {};

  if (const auto early = early_plans.find(subgraph_.edge_names()); early != early_plans.end()) {
    plans_.push_front(std::make_shared<Planned>(early->second));
    partition_.report_on(early->second.plan);
  }
  if (const auto arguments = fixed_arguments(subgraph_)) plan_for(*arguments);
}

void FusedNode::run(OrtKernelContext* context) {
  std::vector<Argument> arguments(subgraph_.inputs.size());
  std::vector<const void*> inputs;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const OrtValue* value = nullptr;
    check(api().KernelContext_GetInput(context, slots_.inputs[i], &value));
    if (value == nullptr) fail("clpace: the input ", subgraph_.inputs[i]->name, " is missing");
    const void* data = get(api().GetTensorData, value);
    Argument& argument = arguments[i];
    argument.shape = shape_of(value);
    if (is_planned_[i]) {
      argument.value = Constant::copy(subgraph_.inputs[i]->known_type(), argument.shape, data);
    } else {
      inputs.push_back(data);
    }
  }

  const std::shared_ptr<const Planned> planned = plan_for(arguments);
  std::vector<void*> outputs(planned->output_shapes.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Shape& shape = planned->output_shapes[i];
    OrtValue* value = nullptr;
    check(api().KernelContext_GetOutput(context, slots_.outputs[i], shape.data(), shape.size(),
                                        &value));
    check(api().GetTensorMutableData(value, &outputs[i]));
  }
  planned->plan->run(inputs.data(), outputs.data());
}

std::shared_ptr<const Planned> FusedNode::plan_for(const std::vector<Argument>& arguments) {
  const Planned::Key key = key_of(arguments);
  const std::lock_guard lock(plans_mutex_);
  const auto found = std::find_if(plans_.begin(), plans_.end(),
                                  [&](const auto& planned) { return planned->key == key; });
  if (found == plans_.end()) {
    plans_.push_front(std::make_shared<Planned>(make_plan(arguments)));
    partition_.report_on(plans_.front()->plan);
    if (plans_.size() > kMaxPlans) plans_.pop_back();
  } else if (found != plans_.begin()) {
    plans_.splice(plans_.begin(), plans_, found);
    partition_.report_on(plans_.front()->plan);
  }
  return plans_.front();
}

Planned FusedNode::make_plan(const std::vector<Argument>& arguments) {
  try {
    return Planned::make(backend_, subgraph_, arguments);
  } catch (const Error& error) {
    std::vector<std::string> shapes(arguments.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      shapes[i] = cat(subgraph_.inputs[i]->name, ' ', arguments[i].shape);
    }
    fail("clpace cannot run on ", join(shapes, ", "), ": ", error.what());
  }
}

}  // namespace clpace::ort
