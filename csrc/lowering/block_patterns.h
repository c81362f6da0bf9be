#pragma once

#include "lowering/block.h"

namespace clpace {

// Tasks `first` to `last` as one block, or as two that are connected by the planes of a mean. The
// blocks have yet to be cut.
struct Candidate {
  size_t first;
  size_t last;
  std::vector<Task> blocks;

  // Whether it ends in a projection, and so may leave its output as planes.
  bool projects() const { return blocks.back().stage == Stage::kProject; }
};

// Every way in which tasks that end with this one can run as blocks.
std::vector<Candidate> candidates_ending_at(const Lowered& lowered, size_t last);

// Whether the one reads just what the other writes, and both see it as the same dense rows.
bool is_same_dense_tensor(const Operand& read, const Operand& written);

}  // namespace clpace
