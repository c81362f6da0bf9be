#include "program/weights.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "graph/limits.h"
#include "graph/memo.h"

namespace clpace {
namespace {

// Hashing the span of storage that the view reaches is far cheaper than packing it.
std::string digest_of_span(const Constant& constant) {
  const auto [first, last] = constant.view.extent();
  const size_t size = size_of(constant.type);
  return digest(constant.storage.get() + first * size, (last - first + 1) * size);
}

}  // namespace

int64_t Weights::add(const Constant& source, const Packing& packing) {
  constexpr int64_t kAlignment = 128;
  const int64_t offset = round_up(bytes, kAlignment);
  parts.push_back({source, packing, offset});
  bytes = offset + packing.bytes_for(source.view.shape);
  format = packing.format;

  static auto& digest_of = *new ConstantMemo<std::string>(digest_of_span);  // outlives exit
  key = digest(cat(key, digest_of(source), name_of(source.type), source.view.shape,
                   source.view.strides, name_of(format.type), static_cast<int>(packing.layout), ' ',
                   packing.width, ' ', packing.step, ' ',
                   format.quantization.value_or(Quantization()).zero_point));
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
