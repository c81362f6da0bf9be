#include "lowering/resize.h"

#include "graph/formulas.h"

namespace clpace {

void resize(Task& task, const Formulas& formulas) {
  const auto update_view = [&](View& view) {
    formulas.update_all(view.shape);
    formulas.update_all(view.strides);
    formulas.update(view.offset);
  };
  const auto update_operand = [&](Operand& operand) {
    update_view(operand.view);
    if (operand.constant) update_view(operand.constant->view);
  };
  for (Task& prologue : task.prologue) resize(prologue, formulas);
  for (Operand& input : task.inputs) update_operand(input);
  for_each_operand(task, update_operand);
  for (Epilogue::Term& term : task.epilogue.terms) formulas.update(term.size);
  formulas.update(task.operations);
  if (!task.op) return;
  if (auto* pad = std::get_if<op::Pad>(&*task.op)) formulas.update_all(pad->before);
  if (auto* attention = std::get_if<op::Attention>(&*task.op)) {
    for (op::Attention::Mask& mask : attention->masks) formulas.update(mask.offset);
  }
}

}  // namespace clpace
