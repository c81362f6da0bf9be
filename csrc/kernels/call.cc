#include "kernels/call.h"

#include <map>
#include <mutex>

#include "base/error.h"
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

int64_t Bundle::add(Upload upload, int64_t bytes) {
  constexpr int64_t kAlignment = 128;
  const int64_t start = close_with(std::move(upload));
  end_ = round_up(start + bytes, kAlignment);
  return start;
}

int64_t Bundle::close_with(Upload upload) {
  if (!end_) fail("a constant was declared after the packed weights");
  const int64_t start = *end_;
  parts_.emplace_back(start, std::move(upload));
  end_.reset();
  return start;
}

Upload Bundle::upload() && {
  if (parts_.size() == 1) return std::move(parts_[0].second);
  std::string key;
  for (const auto& [start, part] : parts_) key += part.key + ';';
  return {key, [parts = std::move(parts_)] {
            std::vector<std::byte> all;
            for (const auto& [start, part] : parts) {
              const std::vector<std::byte> bytes = part.content();
              all.resize(start);
              all.insert(all.end(), bytes.begin(), bytes.end());
            }
            return all;
          }};
}

std::vector<std::byte> float_bytes(const std::vector<float>& values, bool half) {
  const Shape shape = {static_cast<int64_t>(values.size())};
  if (half) return Constant::of(shape, values, DType::kF16).bytes();
  const auto* first = reinterpret_cast<const std::byte*>(values.data());
  return {first, first + values.size() * sizeof(float)};
}

}  // namespace clpace
