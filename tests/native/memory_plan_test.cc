#include "program/memory_plan.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace clpace::testing {

TEST_CASE("tensors that are alive at once never overlap, and each takes the lowest gap") {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  for (int round = 0; round < 200; ++round) {
    std::vector<Tensor> tensors(1 + random() % 40);
    for (Tensor& tensor : tensors) {
      const int first = random() % 30;
      tensor = {Tensor::Role::kScratch, static_cast<int64_t>(1 + random() % 1000), first,
                first + static_cast<int>(random() % 12)};
    }
    std::sort(tensors.begin(), tensors.end(),
              [](const Tensor& a, const Tensor& b) { return a.bytes > b.bytes; });
    const int64_t limit = round % 2 == 0 ? 2000 : kMaxElements;
    const MemoryPlan layout = MemoryPlan::of(tensors, limit);

    for (size_t i = 0; i < tensors.size(); ++i) {
      const Tensor& own = tensors[i];
      const auto is_free = [&](int64_t offset) {
        for (size_t earlier = 0; earlier < i; ++earlier) {
          const Tensor& other = tensors[earlier];
          const MemoryPlan::Slot& slot = layout.slots[earlier];
          if (slot.arena == layout.slots[i].arena && own.first_launch <= other.last_launch &&
              other.first_launch <= own.last_launch && offset < slot.offset + other.bytes &&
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
