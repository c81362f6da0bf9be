#pragma once

#include "kernels/block_layout.h"
#include "kernels/variant.h"

namespace clpace {

// The work group and the strips that blocks have unless they are tuned. Keeping to these lets all
// blocks of one kind share a kernel.
int usual_block_group(const DeviceFacts& device);
inline constexpr int kUsualStripRows = 4;

Footprint block_footprint(int group, int strip_rows);

// The tiles that are worth trying, as cuts of so many slices.
std::vector<Cut> cuts_of(const BlockSizes& sizes, int slices);

// In nanoseconds, as Effort's estimates are.
double block_cost(const BlockSizes& sizes, const BlockLayout& layout, const DeviceFacts& device);

// The cost includes what the planes that it leaves will cost their reader.
struct CostedCut {
  Cut cut;
  double cost;
};

// The best tile for each number of slices with which the block fits the device, from the fewest up.
std::vector<CostedCut> costed_cuts(const Task& block, const Target& target);

}  // namespace clpace
