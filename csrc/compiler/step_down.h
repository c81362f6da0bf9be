#pragma once

#include "compiler/compile.h"

namespace clpace {

// Narrows the options so that compiling again avoids what the driver objected to in this program.
// Returns whether they changed. Throws Error if a launch cannot run and nothing is left to try.
bool step_down(CompileOptions& options, const Program& program,
               const std::vector<Objection>& objections);

}  // namespace clpace
