#include "program/weights.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "graph/coding.h"
#include "graph/limits.h"

namespace clpace {

int64_t Weights::add(const Constant& source, const Packing& packing) {
  constexpr int64_t kAlignment = 128;
  const int64_t offset = round_up(bytes, kAlignment);
  parts.push_back({source, packing, offset});
  bytes = offset + packing.bytes_for(source.view.shape);
  format = packing.format;

  // Hashing the span of storage that the view reaches is far cheaper than packing it.
  key = digest(cat(key, digest_of_span(source), name_of(source.type), source.view.shape,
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
