#include "lowering/task.h"

#include <algorithm>

namespace clpace {

Task copy_task(const Operand& from, const Operand& to) {
  Task task;
  task.epilogue = {{{Epilogue::Term::Kind::kOperand, from.format.value_type(), {0}}}, {from}};
  task.output = to;
  return task;
}

bool is_quantized(const Task& task) {
  const auto rounds = [](const Epilogue::Term& term) {
    return term.kind == Epilogue::Term::Kind::kApply &&
           (term.fn == Fn::kRoundHalfEven || term.fn == Fn::kRoundHalfAway);
  };
  return (!task.inputs.empty() && task.inputs[0].format.quantization) ||
         std::any_of(task.epilogue.terms.begin(), task.epilogue.terms.end(), rounds) ||
         std::any_of(task.prologue.begin(), task.prologue.end(), is_quantized);
}

Task without_weights(Task task) {
  for (Constant& scalar : task.epilogue.scalars) scalar = scalar.owned();
  for (Task& prologue : task.prologue) prologue = without_weights(std::move(prologue));
  for_each_read(task, [&](Operand& operand) {
    if (!operand.constant) return;
    Constant& constant = *operand.constant;
    if (is_float(constant.type)) {
      constant.storage.reset();
      if (operand.coded_block == 0) constant.coding.reset();
    }
    if (constant.storage || constant.coding) constant = constant.owned();
  });
  return task;
}

bool is_depthwise(const Task& task) {
  const auto* conv = task.as<op::Conv>();
  return conv != nullptr && conv->groups == task.inputs[0].shape()[3] &&
         conv->groups == task.output.shape()[3] && conv->spread[0] == 1 && conv->spread[1] == 1;
}

const op::Window& window_of(const Task& task) {
  const auto* pool = task.as<op::Pool>();
  return pool != nullptr ? pool->window : task.as<op::Conv>()->window;
}

int64_t window_taps(const Task& task) {
  if (const auto* pool = task.as<op::Pool>()) return pool->window[0].size * pool->window[1].size;
  const Shape& filter = task.inputs[1].shape();
  return filter[0] * filter[1];
}

bool reads_one_pixel(const op::Conv& conv) {
  const auto plain = [&](size_t axis) {
    const op::Slide& slide = conv.window[axis];
    return slide.size == 1 && slide.pad_before == 0 && slide.pad_after == 0 &&
           conv.spread[axis] == 1;
  };
  return plain(0) && plain(1) && !conv.depth;
}

bool is_pointwise(const op::Conv& conv) {
  return reads_one_pixel(conv) && conv.window[0].stride * conv.window[1].stride == 1;
}

void Lowered::mark_lifetimes() {
  for (Tensor& tensor : tensors) tensor.first_launch = tensor.last_launch = -1;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const auto touch = [&](const Operand& operand) {
      if (operand.constant) return;
      Tensor& tensor = tensors[operand.tensor];
      tensor.last_launch = static_cast<int>(index);
      if (tensor.first_launch < 0) tensor.first_launch = tensor.last_launch;
    };
    for_each_operand(tasks[index], touch);
  }
}

}  // namespace clpace
