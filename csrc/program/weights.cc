#include "program/weights.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/hash.h"
#include "base/text.h"
#include "graph/limits.h"

namespace clpace {
namespace {

// Every plan of a model asks about the same weights, so the answer for a large span is kept while
// its storage lives. Borrowed storage has no owner, and is hashed each time.
std::string digest_of(const std::shared_ptr<const std::byte>& storage, size_t start, size_t bytes) {
  constexpr size_t kWorthKeeping = 1U << 16U;
  const std::byte* first = storage.get() + start;
  if (bytes < kWorthKeeping || storage.use_count() == 0) return digest(first, bytes);

  struct Known {
    std::weak_ptr<const std::byte> storage;
    std::string digest;
  };
  static std::mutex mutex;
  static auto& known =
      *new std::map<std::pair<const std::byte*, size_t>, Known>();  // outlives exit
  const std::lock_guard lock(mutex);
  static size_t next_sweep = 0;
  if (known.size() >= next_sweep) {
    for (auto entry = known.begin(); entry != known.end();) {
      entry = entry->second.storage.expired() ? known.erase(entry) : std::next(entry);
    }
    next_sweep = 2 * known.size() + 64;
  }
  Known& entry = known[{first, bytes}];
  if (entry.storage.expired()) entry = {storage, digest(first, bytes)};
  return entry.digest;
}

}  // namespace

int64_t Weights::add(const Constant& source, const Packing& packing) {
  constexpr int64_t kAlignment = 128;
  const int64_t offset = round_up(bytes, kAlignment);
  parts.push_back({source, packing, offset});
  bytes = offset + packing.bytes_for(source.view.shape);
  format = packing.format;

  // Hashing the span of storage that the view reaches is far cheaper than packing it.
  const auto [first, last] = source.view.extent();
  const size_t size = size_of(source.type);
  key = digest(cat(key, digest_of(source.storage, first * size, (last - first + 1) * size),
                   name_of(source.type), source.view.shape, source.view.strides,
                   name_of(format.type), static_cast<int>(packing.layout), ' ', packing.width, ' ',
                   packing.step, ' ', format.quantization.value_or(Quantization()).zero_point));
  return offset;
}

std::vector<std::byte> Weights::content() const {
  if (parts.size() == 1) return parts[0].packing.pack(parts[0].source);
  std::vector<std::byte> all(host_bytes(bytes));
  for (const auto& [source, packing, offset] : parts) {
    const std::vector<std::byte> packed = packing.pack(source);
    std::copy(packed.begin(), packed.end(), all.begin() + offset);
  }
  return all;
}

}  // namespace clpace
