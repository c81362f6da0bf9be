#include "graph/passes.h"
#include "kernels/variant.h"
#include "runtime/arena.h"
#include "targets.h"

namespace clpace::fuzz {
namespace {

void check_bounds(const Operand& operand, const Lowered& lowered) {
  const View& view = operand.view;
  int64_t first = view.offset;
  int64_t last = view.offset;
  for (size_t i = 0; i < view.shape.size(); ++i) {
    (view.strides[i] < 0 ? first : last) += view.strides[i] * (view.shape[i] - 1);
  }
  const int64_t size = operand.constant ? element_count(operand.constant->view.shape)
                                        : lowered.storages.at(operand.storage).bytes /
                                              static_cast<int64_t>(size_of(operand.type));
  ensure(element_count(view.shape) > 0, "no kernel touches an empty tensor");
  ensure(first >= 0 && last < size, "a view stays in its storage");
}

bool has_small_constants(const Task& task) {
  bool small = true;
  for_each_read(task, [&](const Operand& operand) {
    small &= !operand.constant || element_count(operand.constant->view.shape) < 10'000;
  });
  return small;
}

}  // namespace

const cl::DeviceFacts& imaginary_gpu() {
  static const cl::DeviceFacts gpu = [] {
    cl::DeviceFacts facts;
    facts.name = "an imaginary GPU";
    facts.driver = "1";
    facts.type = cl::DeviceFacts::Type::kGpu;
    facts.memory_bytes = facts.max_allocation_bytes = uint64_t{1} << 34U;
    facts.local_memory_bytes = facts.max_image_texels = 1U << 16U;
    facts.max_group_size = facts.items_to_fill_unit = 256;
    facts.fast_local_memory = facts.half_arithmetic = facts.long_integers = true;
    facts.tensor_cores = true;
    return facts;
  }();
  return gpu;
}

void plan_without_device(const Graph& graph, Dice& dice) {
  const Target target{imaginary_gpu(), dice.one_in(2)};
  const Lowered lowered = lower(optimize(graph), target.half ? DType::kF16 : DType::kF32);
  ArenaLayout::of(lowered.storages, kMaxElements);
  for (const Task& task : lowered.tasks) {
    for_each_read(task, [&](const Operand& operand) { check_bounds(operand, lowered); });
    check_bounds(task.output, lowered);
    const std::vector<Choice> choices = choices_for(task, target);
    const Choice& choice = choices[dice.below(256) * choices.size() / 256];
    for (const auto& buffer : choice.write(task, target).buffers) {
      const auto* upload = std::get_if<Upload>(&buffer);
      if (upload != nullptr && has_small_constants(task)) upload->content();
    }
  }
}

}  // namespace clpace::fuzz
