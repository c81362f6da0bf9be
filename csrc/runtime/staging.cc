#include "runtime/staging.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <thread>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace clpace {
namespace {

constexpr size_t kCacheLine = 64;
// A transfer costs the host a few microseconds, and a thread a few dozen.
constexpr size_t kLeastPiece = size_t{256} << 10U;
constexpr size_t kMostPiecesPerThread = 4;
constexpr size_t kLeastBytesPerThread = size_t{1} << 20U;
constexpr size_t kMostThreads = 6;

// A GPU fetches from memory faster than from a core's cache, so these stores go past the cache.
void copy_for_device(std::byte* to, const std::byte* from, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__
  constexpr size_t kLeastToStream = size_t{64} << 10U;
  if (bytes >= kLeastToStream && reinterpret_cast<uintptr_t>(to) % sizeof(__m128i) == 0) {
    for (; done + sizeof(__m128i) <= bytes; done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
    }
    _mm_sfence();
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

// Where a part starts, if `bytes` are cut into `parts`.
size_t start_of(size_t part, size_t parts, size_t bytes) {
  return part == parts ? bytes : bytes / parts / kCacheLine * kCacheLine * part;
}

size_t threads_for(size_t bytes) {
  static const size_t kCores = std::thread::hardware_concurrency();
  return std::clamp<size_t>(std::min(bytes / kLeastBytesPerThread, kCores / 2), 1, kMostThreads);
}

template <typename Share>
void share_out(size_t threads, const Share& do_share) {
  // With this policy, a share for which no thread can be had is done by get().
  std::array<std::future<void>, kMostThreads> helpers;
  for (size_t thread = 1; thread < threads; ++thread)
    helpers[thread] = std::async(do_share, thread);
  do_share(0);
  for (size_t thread = 1; thread < threads; ++thread) helpers[thread].get();
}

// Visits what each parcel has between two places in the pinned memory.
template <typename Parcels, typename Visit>
void for_each_between(const Parcels& parcels, size_t begin, size_t end, const Visit& visit) {
  for (const auto& parcel : parcels) {
    const size_t first = std::max(begin, parcel.offset);
    const size_t last = std::min(end, parcel.offset + parcel.bytes);
    if (first < last) visit(parcel.data + (first - parcel.offset), first, last - first);
  }
}

}  // namespace

void send(const cl::Queue& queue, const Departures& parcels, std::byte* pinned, size_t bytes,
          cl::Span target) {
  const size_t threads = threads_for(bytes);
  const size_t pieces =
      threads * std::clamp<size_t>(bytes / threads / kLeastPiece, 1, kMostPiecesPerThread);
  const auto copy = [&](const std::byte* data, size_t offset, size_t count) {
    copy_for_device(pinned + offset, data, count);
  };
  share_out(threads, [&](size_t thread) {
    for (size_t piece = thread; piece < pieces; piece += threads) {
      const size_t begin = start_of(piece, pieces, bytes);
      const size_t end = start_of(piece + 1, pieces, bytes);
      for_each_between(parcels, begin, end, copy);
      queue.write(target.buffer, target.offset + begin, end - begin, pinned + begin);
    }
  });
}

void hand_out(const Arrivals& parcels, const std::byte* pinned, size_t bytes) {
  // The cores have been idle during the run, and are slow to wake.
  constexpr size_t kLeastToShare = 4 * kLeastBytesPerThread;
  const size_t threads = bytes < kLeastToShare ? 1 : threads_for(bytes);
  const auto copy = [&](std::byte* data, size_t offset, size_t count) {
    std::memcpy(data, pinned + offset, count);
  };
  share_out(threads, [&](size_t thread) {
    for_each_between(parcels, start_of(thread, threads, bytes),
                     start_of(thread + 1, threads, bytes), copy);
  });
}

}  // namespace clpace
