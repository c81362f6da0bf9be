#include "lowering/storage.h"

namespace clpace {
namespace {

// Kernels count on positions below 2^24.
constexpr int64_t kMaxLines = 1U << 14U;

bool writes_whole_quads(const Task& task) {
  if (task.openness == Openness::kAll) return false;
  const auto* conv = task.as<op::Conv>();
  const int64_t groups = conv != nullptr && !is_depthwise(task) ? conv->groups : 1;
  return is_vectorizable(task.output.view) && channels_of(task.output.view) / groups % 4 == 0;
}

}  // namespace

void store_in_images(Lowered& lowered, int64_t max_lines) {
  for (Tensor& tensor : lowered.tensors) {
    const bool fits =
        tensor.bytes <= std::min(max_lines, kMaxLines) * image_line_bytes(tensor.format.type);
    if (tensor.role == Tensor::Role::kScratch && is_float(tensor.format.type) && fits) {
      tensor.format.storage = Storage::kImage;
    }
  }
  for (const Task& task : lowered.tasks) {
    bool suits = writes_whole_quads(task);
    for_each_read(task, [&](const Operand& read) { suits &= read.tensor != task.output.tensor; });
    if (!suits) lowered.tensors[task.output.tensor].format.storage = Storage::kBuffer;
  }
  for (Task& task : lowered.tasks) {
    for_each_operand(task, [&](Operand& operand) {
      if (!operand.constant) operand.format = lowered.tensors[operand.tensor].format;
    });
  }
}

void stage_edges(Lowered& lowered, DType type) {
  for (int edge = 0; edge < lowered.input_count + lowered.output_count; ++edge) {
    const Tensor outer = lowered.tensors[edge];
    if (outer.format.type != DType::kF32 || outer.first_launch < 0) continue;
    const View flat = View::dense({outer.bytes / outer.format.element_bytes()});
    const Operand outside{outer.format, flat, edge};
    const Operand inside{{type}, flat, static_cast<int>(lowered.tensors.size())};
    lowered.tensors.push_back({Tensor::Role::kScratch,
                               flat.shape[0] * inside.format.element_bytes(), -1, -1,
                               inside.format});
    for (Task& task : lowered.tasks) {
      for_each_operand(task, [&](Operand& operand) {
        if (operand.tensor == edge) operand = inside.viewed(operand.view);
      });
    }
    if (edge < lowered.input_count) {
      lowered.tasks.insert(lowered.tasks.begin(), copy_task(outside, inside));
    } else {
      lowered.tasks.push_back(copy_task(inside, outside));
    }
  }
  lowered.mark_lifetimes();
}

}  // namespace clpace
