// The way of inputs to a discrete GPU: through pinned memory, in as few transfers as pay.
#pragma once

#include <vector>

#include "opencl/queue.h"

namespace clpace {

// One of the caller's arrays, and its place in the pinned memory.
struct Parcel {
  const void* data;
  size_t offset;
  size_t bytes;
};

// Copies the parcels into `pinned`, and starts the transfer of its first `bytes` to `target`. The
// first of them travel while the rest are being copied.
void send(const cl::Queue& queue, const std::vector<Parcel>& parcels, std::byte* pinned,
          size_t bytes, cl::Span target);

}  // namespace clpace
