#pragma once

#include "graph/graph.h"
#include "lowering/treatment.h"
#include "program/guard.h"

namespace clpace {

// For fp16: which tensors and products stay in fp32, and what is watched at run time.
Treatments choose_treatments(const Graph& graph, const Findings& findings);

}  // namespace clpace
