#pragma once

#include "compiler/compile.h"
#include "kernels/variant.h"

namespace clpace {

// Runs as blocks those tasks for which that is estimated to give the quickest program. The
// tuning has no say: it is made from this choice, and would unsettle it.
void choose_blocks(Lowered& lowered, const Target& target, const CompileOptions& options);

}  // namespace clpace
