#include "runtime/arena.h"

#include <algorithm>
#include <numeric>

namespace clpace {
namespace {

// A cache line on GPUs, and enough for the widest vector.
constexpr int64_t kAlignment = 128;

using Range = std::pair<int64_t, int64_t>;

int64_t lowest_gap(std::vector<Range> taken, int64_t bytes) {
  std::sort(taken.begin(), taken.end());
  int64_t offset = 0;
  for (const auto& [start, end] : taken) {
    if (offset + bytes <= start) break;
    offset = std::max(offset, round_up(end, kAlignment));
  }
  return offset;
}

int task_count(const std::vector<Storage>& storages) {
  int count = 0;
  for (const Storage& storage : storages) count = std::max(count, storage.last_task + 1);
  return count;
}

}  // namespace

ArenaLayout ArenaLayout::of(const std::vector<Storage>& storages, int64_t max_arena_bytes) {
  ArenaLayout layout{std::vector<Slot>(storages.size())};
  std::vector<size_t> largest_first(storages.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::stable_sort(largest_first.begin(), largest_first.end(),
                   [&](size_t a, size_t b) { return storages[a].bytes > storages[b].bytes; });
  std::vector<std::vector<size_t>> alive_during(task_count(storages));

  const auto offset_in = [&](int arena, const Storage& storage) {
    if (storage.role != Storage::Role::kScratch) {
      return round_up(layout.arenas[arena].bytes, kAlignment);
    }
    std::vector<Range> taken;
    for (int task = storage.first_task; task <= storage.last_task; ++task) {
      for (const size_t other : alive_during[task]) {
        const Slot& slot = layout.slots[other];
        const bool seen = task > std::max(storage.first_task, storages[other].first_task);
        if (slot.arena == arena && !seen) {
          taken.emplace_back(slot.offset, slot.offset + storages[other].bytes);
        }
      }
    }
    return lowest_gap(std::move(taken), storage.bytes);
  };

  for (const size_t index : largest_first) {
    const Storage& storage = storages[index];
    const bool scratch = storage.role == Storage::Role::kScratch;
    if (storage.bytes == 0 || (storage.first_task < 0 && storage.role != Storage::Role::kOutput))
      continue;
    Slot& slot = layout.slots[index];
    for (int arena = 0; slot.arena < 0; ++arena) {
      if (arena == static_cast<int>(layout.arenas.size()))
        layout.arenas.push_back({storage.role, 0});
      if (layout.arenas[arena].role != storage.role) continue;
      const int64_t offset = offset_in(arena, storage);
      int64_t& arena_bytes = layout.arenas[arena].bytes;
      if (arena_bytes > 0 && offset + storage.bytes > max_arena_bytes) continue;
      slot = {arena, offset};
      arena_bytes = std::max(arena_bytes, offset + storage.bytes);
    }
    for (int task = storage.first_task; scratch && task <= storage.last_task; ++task) {
      alive_during[task].push_back(index);
    }
  }
  return layout;
}

int64_t peak_live_bytes(const std::vector<Storage>& storages) {
  std::vector<int64_t> live(task_count(storages) + 1);
  for (const Storage& storage : storages) {
    if (storage.role != Storage::Role::kScratch || storage.first_task < 0) continue;
    live[storage.first_task] += storage.bytes;
    live[storage.last_task + 1] -= storage.bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return *std::max_element(live.begin(), live.end());
}

}  // namespace clpace
