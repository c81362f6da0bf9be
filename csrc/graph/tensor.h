#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/size.h"

namespace clpace {

// Arithmetic is defined on kF32, kI32 and kI64. The other types are stored, moved and cast.
enum class DType { kF32, kF16, kI8, kU8, kI32, kI64, kBool, kI16, kU16 };

size_t size_of(DType type);
std::string_view name_of(DType type);
inline bool is_float(DType type) { return type == DType::kF32 || type == DType::kF16; }
// The integers of 8 and 16 bits, all of which a float holds exactly.
inline bool is_narrow_integer(DType type) {
  return type == DType::kI8 || type == DType::kU8 || type == DType::kI16 || type == DType::kU16;
}

using Axes = std::vector<int>;

inline constexpr int kMaxRank = 8;
// Kernels index with 32-bit integers, and need headroom to round sizes up.
inline constexpr int64_t kMaxElements = 1U << 30U;

// Declines a negative size and a shape beyond the limits above.
Size element_count(const Shape& shape);
// NumPy's rule. Declines shapes that do not broadcast.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// Item i of the result is items[order[i]].
template <typename Item>
std::vector<Item> permute(const std::vector<Item>& items, const Axes& order) {
  std::vector<Item> result;
  result.reserve(order.size());
  for (const int axis : order) result.push_back(items[axis]);
  return result;
}
Axes identity_order(size_t rank);
Axes inverse_order(const Axes& order);

// Where a tensor's elements lie in their storage, counted in elements.
struct View {
  Shape shape;
  Shape strides;
  Size offset = 0;

  static View dense(const Shape& shape);
  bool is_dense() const;

  View transposed(const Axes& order) const;
  View sliced(const Shape& starts, const Shape& steps, const Shape& sizes) const;
  View broadcast_to(const Shape& target) const;
  // Nothing if the elements would have to move.
  std::optional<View> reshaped(const Shape& target) const;
  // The same elements in the same order, on the fewest axes.
  View collapsed() const;
  // The lowest and the highest storage offset of an element.
  std::pair<Size, Size> extent() const;
  // The storage offset of each element, in row-major order.
  std::vector<int64_t> offsets() const;
};

// Kernels see a tensor as rows of channels. This is the view of the first element of each row.
View rows_of(const View& view);
inline Size channels_of(const View& view) {
  return view.shape.empty() ? Size(1) : view.shape.back();
}
// Whether each row can be read and written in aligned vectors of this many lanes.
bool is_vectorizable(const View& view, int lanes = 4);
// The same as a formula, which is 1 or 0.
Size vectorizability(const View& view, int lanes = 4);

struct Coding;

// An immutable tensor in host memory. Copies share their storage. In a graph, only the axes along
// which it repeats may have open sizes.
struct Constant {
  DType type = DType::kF32;
  View view;
  std::shared_ptr<const std::byte> storage;
  // Set if the storage holds codes of a few bits, and not the elements themselves.
  std::shared_ptr<const Coding> coding;

  // `data` is row-major, and must stay valid for as long as the plan that uses it needs it.
  static Constant borrow(DType type, const Shape& shape, const void* data);
  static Constant copy(DType type, const Shape& shape, const void* data);
  static Constant of(const Shape& shape, const std::vector<float>& values,
                     DType type = DType::kF32);
  static Constant of(const Shape& shape, const std::vector<int64_t>& values,
                     DType type = DType::kI64);

  // The same, with a copy of its storage if that is borrowed.
  Constant owned() const;
  // With size 1 on those axes.
  Constant without_open_repeats() const;
  // The elements in row-major order, converted.
  std::vector<float> floats() const;
  std::vector<int64_t> integers() const;
  std::vector<std::byte> bytes() const;
  // The element at this offset of the storage.
  float float_at(int64_t offset) const;
};

}  // namespace clpace
