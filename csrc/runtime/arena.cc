#include "runtime/arena.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

namespace clpace {
namespace {

// A cache line on GPUs, and enough for the widest vector.
constexpr int64_t kAlignment = 128;

// The bytes of one arena that are in use during each task. This is a segment tree over the tasks,
// whose nodes merge adjacent ranges: thousands of tensors that are alive at once then cost little.
class Occupancy {
 public:
  explicit Occupancy(int tasks) : tasks_(tasks) {}

  int64_t lowest_gap(const Storage& storage) {
    std::vector<std::pair<int64_t, int64_t>> taken;
    visit(storage, 1, 0, tasks_, [&](const Span& span, bool covered) {
      const Ranges& ranges = covered ? span.at_some_time : span.throughout;
      taken.insert(taken.end(), ranges.begin(), ranges.end());
    });
    std::sort(taken.begin(), taken.end());
    int64_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset + storage.bytes <= start) break;
      offset = std::max(offset, end);
    }
    return offset;
  }

  void occupy(const Storage& storage, int64_t offset) {
    const int64_t end = round_up(offset + storage.bytes, kAlignment);
    visit(storage, 1, 0, tasks_, [&](Span& span, bool covered) {
      add(span.at_some_time, offset, end);
      if (covered) add(span.throughout, offset, end);
    });
  }

 private:
  using Ranges = std::map<int64_t, int64_t>;  // from start to end
  struct Span {
    Ranges throughout;
    Ranges at_some_time;
  };

  static void add(Ranges& ranges, int64_t start, int64_t end) {
    auto next = ranges.upper_bound(end);
    while (next != ranges.begin() && std::prev(next)->second >= start) {
      --next;
      start = std::min(start, next->first);
      end = std::max(end, next->second);
      next = ranges.erase(next);
    }
    ranges.emplace(start, end);
  }

  // Goes down to the spans that the storage's life covers.
  template <typename Visit>
  void visit(const Storage& storage, int node, int begin, int end, const Visit& use) {
    if (end <= storage.first_task || begin > storage.last_task) return;
    const bool covered = storage.first_task <= begin && end <= storage.last_task + 1;
    use(spans_[node], covered);
    if (covered) return;
    visit(storage, 2 * node, begin, (begin + end) / 2, use);
    visit(storage, 2 * node + 1, (begin + end) / 2, end, use);
  }

  int tasks_;
  std::unordered_map<int, Span> spans_;
};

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
  const int tasks = task_count(storages);
  std::vector<Occupancy> occupancies;

  for (const size_t index : largest_first) {
    const Storage& storage = storages[index];
    const bool scratch = storage.role == Storage::Role::kScratch;
    if (storage.bytes == 0 || (storage.first_task < 0 && storage.role != Storage::Role::kOutput))
      continue;
    Slot& slot = layout.slots[index];
    for (int arena = 0; slot.arena < 0; ++arena) {
      if (arena == static_cast<int>(layout.arenas.size())) {
        layout.arenas.push_back({storage.role, 0});
        occupancies.emplace_back(tasks);
      }
      if (layout.arenas[arena].role != storage.role) continue;
      int64_t& arena_bytes = layout.arenas[arena].bytes;
      const int64_t offset =
          scratch ? occupancies[arena].lowest_gap(storage) : round_up(arena_bytes, kAlignment);
      if (arena_bytes > 0 && offset + storage.bytes > max_arena_bytes) continue;
      slot = {arena, offset};
      arena_bytes = std::max(arena_bytes, offset + storage.bytes);
    }
    if (scratch) occupancies[slot.arena].occupy(storage, slot.offset);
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
