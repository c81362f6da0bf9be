#pragma once

#include "lowering/task.h"

namespace clpace {

// Moves into 2-D images each tensor of floats between launches that an image can hold: it is
// written in whole quads, no launch both reads and writes it, and it has at most `max_lines` lines.
void store_in_images(Lowered& lowered, int64_t max_lines);

// For tests: copies each float input and output through a tensor of `type`, so that a graph of one
// operation meets the formats that otherwise only lie between launches.
void stage_edges(Lowered& lowered, DType type);

}  // namespace clpace
