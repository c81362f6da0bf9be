#include "base/text.h"

#include <algorithm>

#include "program/program.h"

namespace clpace {
namespace {

std::string line_of(const Operation& node) {
  std::string text = cat('%', node.value, " = ", node.name);
  if (!node.attributes.empty()) text += ' ' + node.attributes;
  for (const int operand : node.operands) text += cat(" %", operand);
  return cat(text, " -> ", name_of(node.type), node.shape, node.is_output ? " output" : "");
}

std::string line_of(const Tensor& tensor, const MemoryPlan::Slot& slot) {
  constexpr std::array kRoles = {"input", "output", "scratch"};
  const auto& [type, storage, quantization] = tensor.format;
  std::string text = cat(kRoles[static_cast<size_t>(tensor.role)], ' ', name_of(type));
  if (quantization) text += cat(" scale ", quantization->scale, " zero ", quantization->zero_point);
  return cat(text, ", ", tensor.bytes, " bytes at ", slot.offset, " of ",
             storage == Storage::kImage ? "image " : "buffer ", slot.arena);
}

std::string line_of(const Launch& launch) {
  std::string text = cat(launch.work.signature, "\n      kernel ", launch.kernel, ", ",
                         launch.choice, ", ", join(launch.groups, "x"), " groups of ",
                         launch.group_size, ", after ", launch.after, ", on");
  for (const auto& [kind, index] : launch.memory) {
    if (kind == Binding::Kind::kNothing) continue;
    text += cat(kind == Binding::Kind::kTensor ? " t" : " w", index);
  }
  return text;
}

}  // namespace

std::string_view name_of(Launch::ChosenBy chosen_by) {
  constexpr std::array kNames = {"estimate", "tuning", "earlier tuning", "force", "fallback"};
  return kNames[static_cast<size_t>(chosen_by)];
}

const Operation& Program::operation(int value) const {
  return *std::partition_point(graph.begin(), graph.end(),
                               [&](const Operation& node) { return node.value < value; });
}

std::string to_text(const Program& program) {
  std::string text = "graph\n";
  for (const Operation& node : program.graph) text += cat("  ", line_of(node), '\n');
  text += "tensors\n";
  for (size_t i = 0; i < program.tensors.size(); ++i) {
    const MemoryPlan::Slot& slot = program.memory.slots[i];
    if (slot.arena >= 0) text += cat("  t", i, ": ", line_of(program.tensors[i], slot), '\n');
  }
  for (size_t i = 0; i < program.weights.size(); ++i) {
    text += cat("  w", i, ": ", program.weights[i].bytes, " bytes of weights\n");
  }
  if (!program.widenings.empty()) text += "kept in fp32\n";
  for (const auto& [what, value, reason] : program.widenings) {
    text += cat("  ", what, " %", value, ", because ", reason, '\n');
  }
  text += "launches\n";
  for (size_t i = 0; i < program.launches.size(); ++i) {
    text += cat("  ", i, ": ", line_of(program.launches[i]), '\n');
  }
  return text;
}

}  // namespace clpace
