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
constexpr size_t kMostThreads = 4;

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

}  // namespace

void send(const cl::Queue& queue, const std::vector<Parcel>& parcels, std::byte* pinned,
          size_t bytes, cl::Span target) {
  static const size_t kCores = std::thread::hardware_concurrency();
  const size_t threads =
      std::clamp<size_t>(std::min(bytes / kLeastBytesPerThread, kCores / 2), 1, kMostThreads);
  const size_t pieces =
      threads * std::clamp<size_t>(bytes / threads / kLeastPiece, 1, kMostPiecesPerThread);

  const auto send_share = [&](size_t thread) {
    for (size_t piece = thread; piece < pieces; piece += threads) {
      const size_t begin = start_of(piece, pieces, bytes);
      const size_t end = start_of(piece + 1, pieces, bytes);
      for (const Parcel& parcel : parcels) {
        const size_t first = std::max(begin, parcel.offset);
        const size_t last = std::min(end, parcel.offset + parcel.bytes);
        if (first >= last) continue;
        const auto* data = static_cast<const std::byte*>(parcel.data);
        copy_for_device(pinned + first, data + (first - parcel.offset), last - first);
      }
      queue.write(target.buffer, target.offset + begin, end - begin, pinned + begin);
    }
  };
  // With this policy, a share for which no thread can be had is sent by get().
  std::array<std::future<void>, kMostThreads> helpers;
  for (size_t thread = 1; thread < threads; ++thread)
    helpers[thread] = std::async(send_share, thread);
  send_share(0);
  for (size_t thread = 1; thread < threads; ++thread) helpers[thread].get();
}

}  // namespace clpace
