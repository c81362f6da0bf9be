#pragma once

#include <cstdint>
#include <vector>

#include "graph/task.h"

namespace clpace {

// Storages packed into as few buffers as the device's allocation limit allows.
struct ArenaLayout {
  struct Slot {
    int arena = -1;
    int64_t offset = 0;
  };
  struct Arena {
    Storage::Role role;
    int64_t bytes;
  };

  std::vector<Slot> slots;  // one for each storage
  std::vector<Arena> arenas;

  // Scratch storages that are never alive at once share memory. Inputs lie side by side, and so do
  // outputs, so that each kind can travel in one transfer.
  static ArenaLayout of(const std::vector<Storage>& storages, int64_t max_arena_bytes);
};

// The most scratch memory that is alive at once, which no layout can beat.
int64_t peak_live_bytes(const std::vector<Storage>& storages);

}  // namespace clpace
