#include "ort/fused_node.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "opencl/heap.h"
#include "opencl/process.h"
#include "ort/device_memory.h"
#include "ort/profiler.h"

namespace clpace::ort {
namespace {

constexpr int64_t kMostListedSizes = int64_t{2} * kMaxRank;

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

void append_integers(std::vector<int64_t>& list, const TensorData& given, DType type) {
  const int64_t count = given.rank == 0 ? 1 : given.sizes[0];
  std::vector<std::byte> copy;
  const void* data = readable(given.data, count * size_of(type), copy);
  for (int64_t i = 0; i < count; ++i) {
    list.push_back(type == DType::kI64 ? static_cast<const int64_t*>(data)[i]
                                       : static_cast<const int32_t*>(data)[i]);
  }
}

// Declares the arguments' sizes, in the order of FusedNode::read_inputs.
std::vector<Argument> opened(std::vector<Argument> arguments, const Subgraph& subgraph,
                             Formulas& formulas) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    auto& [shape, value, sizes] = arguments[i];
    const Tensor& input = *subgraph.inputs[i];
    shape = formulas.given(shape, value ? shape : input.shape.value_or(Shape()), input.name);
    for (size_t k = 0; sizes && k < sizes->size(); ++k)
      (*sizes)[k] = formulas.given((*sizes)[k], true, cat(input.name, '[', k, ']'));
  }
  return arguments;
}

}  // namespace

Planned::Planned(const std::shared_ptr<Backend>& backend, const Subgraph& subgraph,
                 std::vector<Argument> made_for)
    : arguments(std::move(made_for)) {
  Graph graph = translated(subgraph, arguments);
  // An early plan outlives the weights that the runtime lent, and may have to compile again.
  for (clpace::Node& node : graph.nodes) {
    if (node.constant && backend->options().keeps_graphs()) node.constant = node.constant->owned();
  }
  plan = std::make_shared<Plan>(backend, graph, names_of(subgraph.nodes));
}

Planned::Planned(Partition& partition, const Subgraph& subgraph, std::vector<Argument> made_for)
    : arguments(std::move(made_for)) {
  plan = partition.plan_open([&](Formulas& formulas) {
    return translated(subgraph, opened(arguments, subgraph, formulas));
  });
}

Graph Planned::translated(const Subgraph& subgraph, const std::vector<Argument>& given) {
  Graph graph = translate(subgraph, given);
  output_shapes.clear();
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
      partition_(kRuntimeName, backend_, model_.describe(), std::move(left)),
      outputs_(subgraph_.outputs.size()) {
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
  const std::lock_guard lock(mutex_);
  read_inputs(context);
  Planned& planned = current_plan();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Shape& shape = planned.output_shapes[i];
    planned.plan->update(shape);
    std::array<int64_t, kMaxRank> sizes{};
    std::copy(shape.begin(), shape.end(), sizes.begin());
    OrtValue* value = nullptr;
    check(api().KernelContext_GetOutput(context, slots_.outputs[i], sizes.data(), shape.size(),
                                        &value));
    check(api().GetTensorMutableData(value, &outputs_[i]));
    require_memory(value, outputs_[i]);
  }
  const auto run = [&] { planned.plan->run(inputs_.data(), outputs_.data()); };
  is_profiled() ? profile(*planned.plan, run) : run();
}

TensorData FusedNode::input(const OrtKernelContext* context, size_t index) const {
  const OrtValue* value = nullptr;
  check(api().KernelContext_GetInput(context, slots_.inputs[index], &value));
  if (value == nullptr) fail("clpace: the input ", subgraph_.inputs[index]->name, " is missing");
  const TensorData tensor(value);
  require_memory(value, tensor.data);
  return tensor;
}

// Whether a planned input is a few integers, which an open plan takes as it does a shape.
bool FusedNode::holds_sizes(size_t index) const {
  const DType type = subgraph_.inputs[index]->known_type();
  const TensorData& given = given_[index];
  return is_planned_[index] && !thresholds_[index] &&
         (type == DType::kI32 || type == DType::kI64) &&
         (given.rank == 0 || (given.rank == 1 && given.sizes[0] <= kMostListedSizes));
}

void FusedNode::read_inputs(const OrtKernelContext* context) {
  given_.clear();
  sizes_.clear();
  inputs_.clear();
  for (size_t i = 0; i < is_planned_.size(); ++i) {
    const TensorData& given = given_.emplace_back(input(context, i));
    if (!is_planned_[i]) inputs_.push_back(given.data);
    sizes_.push_back(static_cast<int64_t>(given.rank));
    sizes_.insert(sizes_.end(), given.sizes, given.sizes + given.rank);
    if (holds_sizes(i)) append_integers(sizes_, given, subgraph_.inputs[i]->known_type());
  }
}

// In all but what an open plan can be moved to.
bool FusedNode::matches(const Planned& planned) const {
  const bool is_open = planned.plan->is_open();
  for (size_t i = 0; i < given_.size(); ++i) {
    const auto& [shape, value, sizes] = planned.arguments[i];
    const TensorData& given = given_[i];
    if (is_open && !value) continue;
    if (!std::equal(shape.begin(), shape.end(), given.sizes, given.sizes + given.rank))
      return false;
    if (!value || element_count(shape) == 0 || (is_open && sizes)) continue;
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

std::vector<Argument> FusedNode::arguments() const {
  std::vector<Argument> all(given_.size());
  for (size_t i = 0; i < all.size(); ++i) {
    auto& [shape, value, sizes] = all[i];
    shape = given_[i].shape();
    if (!is_planned_[i]) continue;
    const DType type = subgraph_.inputs[i]->known_type();
    std::vector<std::byte> copy;
    value = Constant::copy(type, shape,
                           readable(given_[i].data, element_count(shape) * size_of(type), copy));
    if (holds_sizes(i)) sizes = value->integers();
  }
  return all;
}

Planned& FusedNode::current_plan() {
  const auto found = std::find_if(plans_.begin(), plans_.end(), [&](const auto& planned) {
    return matches(*planned) && (!planned->plan->is_open() || planned->plan->reshape(sizes_));
  });
  if (found == plans_.end()) {
    if (!plans_.empty() && matches(*plans_.front())) plans_.front()->plan->log_refusal();
    remember(make_plan(arguments()));
  } else if (found != plans_.begin()) {
    plans_.splice(plans_.begin(), plans_, found);
    partition_.report_on(plans_.front()->plan);
  }
  return *plans_.front();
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
