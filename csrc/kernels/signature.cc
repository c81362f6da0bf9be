#include "kernels/signature.h"

#include "base/text.h"
#include "graph/coding.h"
#include "graph/describe.h"
#include "kernels/accessor.h"
#include "lowering/block.h"
#include "lowering/producer_fusion.h"

namespace clpace {
namespace {

// Of each element in memory, if the operand stays coded; or else 0.
int coded_bits(const Operand& operand) {
  return operand.constant && operand.coded_block > 0 ? operand.constant->coding->bits : 0;
}

std::string describe_operand(const Operand& operand, const Target& target) {
  if (coded_bits(operand) > 0)
    return cat(" constant:", coded_bits(operand), "bit", operand.shape());
  // Whether a quantized tensor is stored in 8 bits makes no new kind of task.
  const DType type = operand.format.quantization ? target.float_type() : operand.format.type;
  const bool plain = operand.constant || is_vectorizable(operand.view);
  return cat(operand.constant ? " constant" : cat(' ', name_of(type)), operand.shape(),
             plain ? "" : "*");
}

// The bytes that the task must move if it touches each element once.
Size traffic_bytes(const Task& task, const Target& target) {
  const auto bytes = [](const View& view, size_t element) {
    Size total = element;
    for (size_t i = 0; i < view.shape.size(); ++i) {
      if (view.strides[i].value() != 0) total *= view.shape[i];
    }
    return total;
  };
  Size total = bytes(task.output.view, size_of(task.output.format.type));
  for_each_read(task, [&](const Operand& operand) {
    const bool narrowed =
        target.of(task).half() && operand.constant && is_float(operand.format.type);
    total += coded_bits(operand) > 0
                 ? bytes(operand.view, coded_bits(operand)) / 8
                 : bytes(operand.view, size_of(narrowed ? DType::kF16 : operand.format.type));
  });
  return total;
}

std::string describe_stages(const Task& task, const Target& target) {
  std::string text =
      cat(name_of(target.of(task).precision), ' ', task.op ? name_of(*task.op) : "map");
  if (const auto* conv = task.as<op::Conv>()) {
    text += ' ' + describe(*conv);
    if (conv->spread[0] * conv->spread[1] > 1)
      text += cat(" spread ", conv->spread[0], 'x', conv->spread[1]);
    if (conv->pointwise_channels > 0) text += cat(" pointwise ", conv->pointwise_channels);
  } else if (const auto* pool = task.as<op::Pool>()) {
    text += cat(' ', describe(pool->window), " kind ", static_cast<int>(pool->kind));
  } else if (const auto* reduce = task.as<op::Reduce>()) {
    text += cat(" kind ", static_cast<int>(reduce->kind));
  } else if (const auto* normalize = task.as<op::Normalize>()) {
    text += cat(" kind ", static_cast<int>(normalize->kind));
  } else if (const auto* attention = task.as<op::Attention>()) {
    text += ' ' + attributes_of(*attention);
  }
  for (const Operand& input : task.inputs) text += describe_operand(input, target);
  if (!task.cache_parts.empty()) text += " extending";
  text += " ->" + describe_operand(task.output, target);
  for (const Epilogue::Term& term : task.epilogue.terms) {
    if (term.kind == Epilogue::Term::Kind::kApply) text += cat(' ', signature_of(term.fn).name);
  }
  for (const Task& prologue : task.prologue) text += " after " + describe_stages(prologue, target);
  return text;
}

}  // namespace

std::string signature_of(const Task& task, const Target& target) {
  const PresentSizes present;
  std::string text = describe_stages(task, target);
  if (!task.is_block()) return text;
  text += cat(task.adds_input ? " with shortcut" : "", kBlockMark, task.cut.slices, " slices");
  const int addends = Chain::of(task).input_addends();
  return addends > 1 ? cat(text, " from ", addends, " planes") : text;
}

Work work_of(const Task& task, const Target& target) {
  Work work{signature_of(task, target), {}, task.operations, traffic_bytes(task, target)};
  if (!task.prologue.empty() && !task.is_block()) {
    for (const Task& part : parts_of(task)) work.parts.push_back(signature_of(part, target));
  }
  return work;
}

}  // namespace clpace
