#include "graph/formulas.h"
#include "program/program.h"

namespace clpace {

void resize(Program& program, const Formulas& formulas) {
  for (Tensor& tensor : program.tensors) formulas.update(tensor.bytes);
  for (MemoryPlan::Slot& slot : program.memory.slots) formulas.update(slot.offset);
  for (MemoryPlan::Arena& arena : program.memory.arenas) {
    formulas.update(arena.bytes);
    formulas.update(arena.start);
  }
  for (Launch& launch : program.launches) {
    formulas.update_all(launch.words);
    formulas.update_all(launch.groups);
    formulas.update(launch.work.operations);
    formulas.update(launch.work.bytes);
  }
}

}  // namespace clpace
