#include "kernels/signature.h"

#include <array>

#include "base/text.h"
#include "kernels/writer.h"

namespace clpace {
namespace {

std::string describe(const op::Window& window) {
  const auto& [y, x] = window;
  std::string text = cat(' ', y.size, 'x', x.size, " stride ", y.stride, 'x', x.stride);
  if (y.dilation * x.dilation > 1) text += cat(" dilation ", y.dilation, 'x', x.dilation);
  if (y.pad_before != 0 || y.pad_after != 0 || x.pad_before != 0 || x.pad_after != 0)
    text += " padded";
  return text;
}

std::string describe(const Operand& operand) {
  const bool plain = operand.constant || KernelWriter::is_vectorizable(operand.view);
  return cat(operand.constant ? " constant" : cat(' ', name_of(operand.type)), operand.shape(),
             plain ? "" : "*");
}

}  // namespace

std::string signature_of(const Task& task, const Target& target) {
  constexpr std::array kOps = {"map",       "conv",     "matmul", "pool", "reduce",
                               "normalize", "resample", "gather", "pad"};
  std::string text = cat(target.half ? "fp16 " : "fp32 ", kOps.at(task.op ? task.op->index() : 0));
  if (const auto* conv = task.as<op::Conv>()) {
    text += describe(conv->window);
    if (conv->spread[0] * conv->spread[1] > 1)
      text += cat(" spread ", conv->spread[0], 'x', conv->spread[1]);
    if (conv->pointwise_channels > 0) text += cat(" pointwise ", conv->pointwise_channels);
  } else if (const auto* pool = task.as<op::Pool>()) {
    text += cat(describe(pool->window), " kind ", static_cast<int>(pool->kind));
  } else if (const auto* reduce = task.as<op::Reduce>()) {
    text += cat(" kind ", static_cast<int>(reduce->kind));
  } else if (const auto* normalize = task.as<op::Normalize>()) {
    text += cat(" kind ", static_cast<int>(normalize->kind));
  }
  for (const Operand& input : task.inputs) text += describe(input);
  text += " ->" + describe(task.output);
  for (const Tail::Term& term : task.tail.terms) {
    if (term.kind == Tail::Term::Kind::kApply) text += cat(' ', signature_of(term.fn).name);
  }
  for (const Task& feeder : task.feeder) text += " after " + signature_of(feeder, target);
  return text;
}

double traffic_bytes(const Task& task, const Target& target) {
  const auto bytes = [](const View& view, size_t element) {
    auto total = static_cast<double>(element);
    for (size_t i = 0; i < view.shape.size(); ++i)
      total *= view.strides[i] != 0 ? view.shape[i] : 1;
    return total;
  };
  double total = bytes(task.output.view, size_of(task.output.type));
  for_each_read(task, [&](const Operand& operand) {
    const bool narrowed = target.half && operand.constant && is_float(operand.type);
    total += bytes(operand.view, size_of(narrowed ? DType::kF16 : operand.type));
  });
  return total;
}

}  // namespace clpace
