#pragma once

#include <cstdint>
#include <vector>

#include "program/tensor.h"

namespace clpace {

// Tensors packed into as few buffers and images as the device's allocation limit allows.
struct MemoryPlan {
  struct Slot {
    int arena = -1;
    int64_t offset = 0;
  };
  struct Arena {
    Tensor::Role role = Tensor::Role::kScratch;
    int64_t bytes = 0;
    // An image holds one tensor at a time, and all of them have its type.
    Format format;
  };

  std::vector<Slot> slots;  // one for each tensor
  std::vector<Arena> arenas;

  // Scratch tensors that are never alive at once share memory. Inputs lie side by side, and so do
  // outputs, so that each kind can travel in one transfer.
  static MemoryPlan of(const std::vector<Tensor>& tensors, int64_t max_arena_bytes);

  int64_t scratch_bytes() const;
};

// The most scratch memory that is alive at once, which no layout can beat.
int64_t peak_live_bytes(const std::vector<Tensor>& tensors);

}  // namespace clpace
