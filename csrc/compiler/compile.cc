#include "compiler/compile.h"

#include "base/error.h"
#include "base/hash.h"
#include "compiler/assemble.h"
#include "compiler/choose_blocks.h"
#include "compiler/selector.h"
#include "graph/coding.h"
#include "graph/describe.h"
#include "graph/fingerprint.h"
#include "kernels/signature.h"
#include "lowering/cache_fusion.h"
#include "lowering/precision.h"
#include "lowering/producer_fusion.h"
#include "lowering/quantization.h"
#include "lowering/storage.h"
#include "passes/passes.h"

namespace clpace {
namespace {

std::vector<Operation> operations_of(const Graph& graph) {
  const PresentSizes present;
  const auto users = graph.users();
  std::vector<Operation> operations;
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (users[value].empty()) continue;
    operations.push_back({value, node.constant ? "constant" : "input", "", node.type, node.shape,
                          node.operands, node.origins, users[value][0] == Graph::kCaller});
    if (node.op) operations.back().name = name_of(*node.op);
    if (node.op) operations.back().attributes = attributes_of(*node.op);
  }
  return operations;
}

std::vector<Widening> widenings_of(const Program& program, const Treatments& treatments) {
  std::vector<Widening> all;
  for (const Tensor& tensor : program.tensors) {
    if (tensor.float_value < 0 || tensor.first_launch < 0 || tensor.format.type != DType::kF32)
      continue;
    const std::string reason(treatments[tensor.float_value].wide_storage);
    all.push_back(
        {"tensor", tensor.float_value, reason.empty() ? "it is being quantized" : reason});
  }
  for (const Operation& node : program.graph) {
    const std::string reason(treatments[node.value].wide_arithmetic);
    if (!reason.empty()) all.push_back({"weights", node.value, reason});
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Widening& a, const Widening& b) { return a.value < b.value; });
  return all;
}

std::vector<Task> tasks_and_alternatives(const Lowered& lowered) {
  std::vector<Task> tasks = lowered.tasks;
  for (size_t i = 0; i < lowered.tasks.size(); ++i) {
    if (lowered.tasks[i].is_block()) continue;
    if (!lowered.tasks[i].prologue.empty()) {
      for (Task& part : parts_of(lowered.tasks[i])) tasks.push_back(std::move(part));
    } else if (std::optional<Task> joined = with_prologue(lowered, i)) {
      tasks.push_back(std::move(*joined));
    }
  }
  for (Task& task : tasks) task = without_weights(std::move(task));
  return tasks;
}

void mark_states(Lowered& lowered, const std::vector<size_t>& inputs) {
  size_t next = lowered.input_count + lowered.output_count - inputs.size();
  for (const size_t input : inputs) {
    lowered.tensors[input].role = Tensor::Role::kState;
    lowered.tensors[next++].role = Tensor::Role::kNextState;
  }
}

std::string storage_signature_of(const Lowered& lowered, const Target& target) {
  std::string all;
  for (const Task& task : lowered.tasks) all += signature_of(task, target);
  return "storage " + digest(all);
}

Storage choose_storage(const std::string& signature, const DeviceFacts& device,
                       const TuningTable& tuning, const CompileOptions& options) {
  if (device.max_image_lines == 0 || options.avoided.count("image_storage") > 0)
    return Storage::kBuffer;
  if (options.storage) return *options.storage;
  const bool images = tuning.has(signature) ? tuning.entries.at(signature).choice == "image"
                                            : device.family.has(Family::kPrefersImages);
  return images ? Storage::kImage : Storage::kBuffer;
}

// Kernels are chosen for the present sizes, and so are weighed again for much more work or less.
void limit_reach(const Program& program) {
  constexpr int64_t kReach = 8;
  constexpr int64_t kWorkOfALaunch = 1'000'000;
  Size work = 0;
  for (const Launch& launch : program.launches)
    work += launch.work.operations + launch.work.bytes + kWorkOfALaunch;
  keep_answer(work >= work.value() / kReach && work / kReach <= work.value());
}

}  // namespace

Program compile(const Graph& graph, const DeviceFacts& device, const TuningTable& tuning,
                const CompileOptions& options, std::vector<Task>* tasks) {
  check_fits(graph, device);
  const Target target{device, options.precision};
  Selector selector(target, tuning, options);

  const Graph optimized = optimize(graph);
  // Tensor cores multiply a quantized tensor's steps faster as halves than dp4a does as bytes.
  const bool avoids_bytes = target.half() && device.tensor_cores && !options.forces("integer");
  const Treatments treatments =
      target.half() ? choose_treatments(optimized, options.findings) : Treatments();
  Lowered lowered =
      (avoids_bytes ? lower_without_bytes : lower)(optimized, target.float_type(), treatments);
  mark_states(lowered, graph.state_inputs);
  if (options.forces("staged_edges")) stage_edges(lowered, target.float_type());
  const bool is_open = options.repertoire != nullptr;
  // Open plans share one buffer of weights between many rows and few.
  if (avoids_bytes && !is_open) widen_busy_weights(lowered, device.max_allocation_bytes);
  const std::string storage_signature =
      is_open && options.storage ? "" : storage_signature_of(lowered, target);
  const Storage storage = choose_storage(storage_signature, device, tuning, options);
  fuse_cache_copies(lowered, [&](const Task& joined) { return selector.extends_cache(joined); });
  if (storage == Storage::kBuffer) choose_blocks(lowered, target, options);
  fuse_producers(lowered, [&](const Task& joined) { return selector.joins(joined); });
  if (is_open || options.forces("open_sizes")) {
    for (Task& task : lowered.tasks) task.openness = openness_of(task);
  }
  if (storage == Storage::kImage) store_in_images(lowered, device.max_image_lines);
  if (tasks != nullptr) *tasks = is_open ? lowered.tasks : tasks_and_alternatives(lowered);

  Program program = assemble(
      std::move(lowered), target, [&](const Task& task) { return selector.select(task); },
      options.separates_edges);
  if (is_open) limit_reach(program);
  program.graph = operations_of(optimized);
  if (target.half()) {
    program.widenings = widenings_of(program, treatments);
    const std::vector<std::string> fingerprints =
        (is_open ? open_fingerprints_of : fingerprints_of)(optimized);
    for (Watch& watch : program.watches) watch.fingerprint = fingerprints[watch.value];
  }
  program.storage = storage;
  program.storage_signature = storage_signature;
  return program;
}

void check_fits(const Graph& graph, const DeviceFacts& device) {
  const auto users = graph.users();
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (users[value].empty()) continue;
    const Size count = element_count(node.shape);
    const Size bytes = node.constant && node.constant->coding
                           ? ceil_div(count * node.constant->coding->bits, 8)
                           : count * static_cast<int64_t>(size_of(node.type));
    require(bytes <= device.max_allocation_bytes, "a tensor of shape ", node.shape, " needs ",
            bytes, " bytes, and ", device.name, " allocates at most ", device.max_allocation_bytes);
    require(node.type != DType::kI64 || device.long_integers, device.name,
            " has no 64-bit integers");
  }
}

}  // namespace clpace
