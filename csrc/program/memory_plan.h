#pragma once

#include <cstdint>
#include <vector>

#include "program/tensor.h"

namespace clpace {

// Tensors packed into as few buffers and images as the device's allocation limit allows.
struct MemoryPlan {
  struct Slot {
    int arena = -1;
    Size offset = 0;
  };
  struct Arena {
    Tensor::Role role = Tensor::Role::kScratch;
    Size bytes = 0;
    // An image holds one tensor at a time, and all of them have its type.
    Format format;
    // The arena in whose buffer it lies, if it has none of its own, and at which byte.
    int host = -1;
    Size start = 0;
  };

  std::vector<Slot> slots;  // one for each tensor
  std::vector<Arena> arenas;
  // Whether each input and output is alone in its arena, so that any buffer can stand in for it.
  bool has_separate_edges = false;

  // Scratch tensors that are never alive at once share memory. Inputs lie side by side, and so do
  // outputs, so that each kind can travel in one transfer, unless they are to be separate. If sizes
  // are open, the plan holds for any.
  static MemoryPlan of(const std::vector<Tensor>& tensors, int64_t max_arena_bytes,
                       bool separates_edges = false);

  // Gives the guard's flags the next slot, at the end of the outputs.
  void add_guard(int64_t bytes, int64_t max_arena_bytes);
  // Then, if they fit, lays the inputs and the scratch behind the flags in that buffer, with the
  // inputs' arena starting at the flags. Its upload clears them, and kernels find them without a
  // further argument.
  void gather_round_guard(int64_t max_arena_bytes);

  // Where a tensor lies: the arena that has the buffer, and the offset in that.
  Slot place_of(int tensor) const;
  // Of an arena and those that lie in its buffer.
  Size buffer_bytes(int arena) const;
  int64_t scratch_bytes() const;
};

// The most scratch memory that is alive at once, which no layout can beat.
int64_t peak_live_bytes(const std::vector<Tensor>& tensors);

}  // namespace clpace
