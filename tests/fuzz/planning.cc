#include "base/error.h"
#include "kernels/variant.h"
#include "lowering/precision.h"
#include "lowering/storage.h"
#include "passes/passes.h"
#include "program/memory_plan.h"
#include "targets.h"

namespace clpace::fuzz {
namespace {

bool has_small_constants(const Task& task) {
  bool small = true;
  for_each_read(task, [&](const Operand& operand) {
    small &= !operand.constant || element_count(operand.constant->view.shape) < 10'000;
  });
  return small;
}

// Only an index that is too large may still be declined.
KernelCall written(const Choice& choice, const Task& task, const Target& target) {
  try {
    return choice.write(task, target);
  } catch (const Unsupported&) {
    throw;
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
}

}  // namespace

const DeviceFacts& imaginary_gpu() {
  static const DeviceFacts gpu = [] {
    DeviceFacts facts;
    facts.name = "an imaginary GPU";
    facts.driver = "1";
    facts.type = DeviceFacts::Type::kGpu;
    facts.memory_bytes = facts.max_allocation_bytes = uint64_t{1} << 34U;
    facts.local_memory_bytes = facts.max_image_texels = 1U << 16U;
    facts.max_group_size = 256;
    facts.fast_local_memory = facts.half_arithmetic = facts.long_integers = true;
    facts.tensor_cores = true;
    return facts;
  }();
  return gpu;
}

void check_bounds(const Operand& operand, const std::vector<Tensor>& tensors) {
  const View& view = operand.view;
  const auto [first, last] = view.extent();
  const int64_t size = operand.constant
                           ? element_count(operand.constant->view.shape)
                           : tensors.at(operand.tensor).bytes / operand.format.element_bytes();
  ensure(element_count(view.shape) > 0, "no kernel touches an empty tensor");
  ensure(first >= 0 && last < size, "a view stays in its storage");
}

void plan_without_device(const Graph& graph, Dice& dice) {
  const Target target{imaginary_gpu(),
                      dice.pick({Precision::kFp32, Precision::kFp16, Precision::kFp16Fast})};
  const Graph optimized = optimize(graph);
  Lowered lowered = lower(optimized, target.float_type(),
                          target.half() ? choose_treatments(optimized, {}) : Treatments());
  if (dice.one_in(2)) stage_edges(lowered, target.float_type());
  if (dice.one_in(2)) store_in_images(lowered, 2048);
  MemoryPlan::of(lowered.tensors, kMaxElements);
  for (const Task& task : lowered.tasks) {
    for_each_read(task, [&](const Operand& operand) { check_bounds(operand, lowered.tensors); });
    check_bounds(task.output, lowered.tensors);
    const std::vector<Choice> choices = choices_for(task, target);
    const Choice& choice = choices[dice.below(256) * choices.size() / 256];
    const KernelCall call = written(choice, task, target);
    ensure(call.group_size == choice.footprint.group_size, "a footprint has the kernel's group");
    for (const auto& buffer : call.memory) {
      const auto* weights = std::get_if<Weights>(&buffer);
      if (weights == nullptr || !has_small_constants(task)) continue;
      for (const auto& [source, packing, offset] : weights->parts) {
        ensure(static_cast<int64_t>(packing.pack(source).size()) ==
                   packing.bytes_for(source.view.shape),
               "weights take the room that was planned");
      }
    }
  }
}

}  // namespace clpace::fuzz
