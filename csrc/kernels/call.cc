#include "kernels/call.h"

#include <map>
#include <mutex>

#include "base/hash.h"
#include "base/text.h"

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
  static std::map<std::pair<const std::byte*, size_t>, Known> known;
  const std::lock_guard lock(mutex);
  for (auto entry = known.begin(); entry != known.end();) {
    entry = entry->second.storage.expired() ? known.erase(entry) : std::next(entry);
  }
  Known& entry = known[{first, bytes}];
  if (entry.digest.empty()) entry = {storage, digest(first, bytes)};
  return entry.digest;
}

}  // namespace

Upload Upload::from(const Constant& source, const std::string& format,
                    std::function<std::vector<std::byte>()> content) {
  // Hashing the span of storage that the view reaches is far cheaper than repacking it.
  const View& view = source.view;
  int64_t first = view.offset;
  int64_t last = view.offset;
  for (size_t i = 0; i < view.shape.size(); ++i) {
    (view.strides[i] < 0 ? first : last) += view.strides[i] * (view.shape[i] - 1);
  }
  const size_t size = size_of(source.type);
  const std::string span = digest_of(source.storage, first * size, (last - first + 1) * size);
  return {cat(span, name_of(source.type), view.shape, view.strides, format), std::move(content)};
}

std::vector<std::byte> float_bytes(const std::vector<float>& values, bool half) {
  const Shape shape = {static_cast<int64_t>(values.size())};
  if (half) return Constant::of(shape, values, DType::kF16).bytes();
  const auto* first = reinterpret_cast<const std::byte*>(values.data());
  return {first, first + values.size() * sizeof(float)};
}

}  // namespace clpace
