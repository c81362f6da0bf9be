#pragma once

#include "lowering/task.h"

namespace clpace {

// Gives a task's open sizes the formulas' latest values.
void resize(Task& task, const Formulas& formulas);

}  // namespace clpace
