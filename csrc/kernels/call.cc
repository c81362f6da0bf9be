#include "kernels/call.h"

#include "base/hash.h"
#include "base/text.h"

namespace clpace {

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
  const std::string span = digest(source.storage.get() + first * size, (last - first + 1) * size);
  return {cat(span, name_of(source.type), view.shape, view.strides, format), std::move(content)};
}

std::vector<std::byte> float_bytes(const std::vector<float>& values, bool half) {
  const Shape shape = {static_cast<int64_t>(values.size())};
  if (half) return Constant::of(shape, values, DType::kF16).bytes();
  const auto* first = reinterpret_cast<const std::byte*>(values.data());
  return {first, first + values.size() * sizeof(float)};
}

}  // namespace clpace
