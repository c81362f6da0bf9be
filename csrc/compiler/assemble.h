#pragma once

#include <functional>

#include "kernels/variant.h"
#include "program/program.h"

namespace clpace {

// The kernel for one task.
struct Selection {
  Choice choice;
  Launch::ChosenBy chosen_by;
  KernelCall call;
};

// Plans the memory, asks `select` for each task's kernel in turn, and puts them together.
Program assemble(Lowered lowered, const Target& target,
                 const std::function<Selection(const Task&)>& select, bool separates_edges = false);

}  // namespace clpace
