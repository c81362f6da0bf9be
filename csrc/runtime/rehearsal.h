#pragma once

#include "runtime/plan.h"

namespace clpace {

// Runs the plan of a graph on made-up inputs until its flush schedule has settled. Gives up, with a
// warning, if that takes long or if the inputs make a run fail.
void rehearse(Plan& plan, const Graph& graph);

}  // namespace clpace
