// The way to and from a discrete GPU: through pinned memory, in as few transfers as pay.
#pragma once

#include <vector>

#include "opencl/queue.h"

namespace clpace {

// One of the caller's arrays, and its place in the pinned memory.
template <typename Byte>
struct Parcel {
  Byte* data;
  size_t offset;
  size_t bytes;
};
using Departures = std::vector<Parcel<const std::byte>>;
using Arrivals = std::vector<Parcel<std::byte>>;

// Copies the parcels into `pinned`, and starts the transfer of its first `bytes` to `target`. The
// first of them travel while the rest are being copied.
void send(const cl::Queue& queue, const Departures& parcels, std::byte* pinned, size_t bytes,
          cl::Span target);

// Copies the parcels out of the first `bytes` of `pinned`.
void hand_out(const Arrivals& parcels, const std::byte* pinned, size_t bytes);

}  // namespace clpace
