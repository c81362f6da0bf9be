#pragma once

#include "compiler/compile.h"
#include "kernels/variant.h"

namespace clpace {

// Runs as blocks those tasks for which that is estimated to give the quickest program.
void choose_blocks(Lowered& lowered, const Target& target, const TuningTable& tuning,
                   const CompileOptions& options);

}  // namespace clpace
