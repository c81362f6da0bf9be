#pragma once

#include "lowering/block_patterns.h"

namespace clpace {

// A candidate whose blocks have been cut. With `leaves_planes`, its projection stores a plane for
// each slice. The next fusion adds those up if it can, and otherwise a launch of its own does.
struct Fusion {
  Candidate candidate;
  bool leaves_planes = false;
};

// Whether its blocks can add up planes that the task before them, a projection, leaves.
bool can_add_planes(const Lowered& lowered, const Candidate& candidate);

// Puts the blocks in place of their tasks. The fusions are in order, and do not overlap.
void fuse_blocks(Lowered& lowered, std::vector<Fusion> fusions);

}  // namespace clpace
