#include "runtime/arena.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace clpace::testing {

TEST_CASE("storages that are alive at once never overlap, and each takes the lowest gap") {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  for (int round = 0; round < 200; ++round) {
    std::vector<Storage> storages(1 + random() % 40);
    for (Storage& storage : storages) {
      const int first = random() % 30;
      storage = {Storage::Role::kScratch, static_cast<int64_t>(1 + random() % 1000), first,
                 first + static_cast<int>(random() % 12)};
    }
    std::sort(storages.begin(), storages.end(),
              [](const Storage& a, const Storage& b) { return a.bytes > b.bytes; });
    const int64_t limit = round % 2 == 0 ? 2000 : kMaxElements;
    const ArenaLayout layout = ArenaLayout::of(storages, limit);

    for (size_t i = 0; i < storages.size(); ++i) {
      const Storage& own = storages[i];
      const auto is_free = [&](int64_t offset) {
        for (size_t earlier = 0; earlier < i; ++earlier) {
          const Storage& other = storages[earlier];
          const ArenaLayout::Slot& slot = layout.slots[earlier];
          if (slot.arena == layout.slots[i].arena && own.first_task <= other.last_task &&
              other.first_task <= own.last_task && offset < slot.offset + other.bytes &&
              slot.offset < offset + own.bytes) {
            return false;
          }
        }
        return true;
      };
      int64_t lowest = 0;
      while (!is_free(lowest)) lowest += 128;
      REQUIRE(layout.slots[i].offset == lowest);
      REQUIRE(lowest + own.bytes <= limit);
    }
  }
}

}  // namespace clpace::testing
