#pragma once

#include <vector>

namespace clpace {

// How many kernels have been enqueued at each flush, in rising order. The last batch has no entry:
// the blocking download flushes it. An empty schedule never flushes.
using Schedule = std::vector<int>;

constexpr int kLongestDoublingBatch = 16;

Schedule periodic_schedule(int kernels, int period);

// Batches of 1, 2, 4, 8 and then 16 kernels, as in Arm Compute Library.
Schedule doubling_schedule(int kernels);

bool is_valid_schedule(const Schedule& schedule, int kernels);

}  // namespace clpace
