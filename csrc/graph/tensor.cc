#include "graph/tensor.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/error.h"

namespace clpace {

size_t size_of(DType type) {
  constexpr std::array<size_t, 9> kSizes = {4, 2, 1, 1, 4, 8, 1, 2, 2};
  return kSizes[static_cast<size_t>(type)];
}

std::string_view name_of(DType type) {
  constexpr std::array kNames = {"float32", "float16", "int8",  "uint8", "int32",
                                 "int64",   "bool",    "int16", "uint16"};
  return kNames[static_cast<size_t>(type)];
}

Size element_count(const Shape& shape) {
  require(shape.size() <= kMaxRank, "rank ", shape.size(), " is above the limit of ", kMaxRank);
  Size count = 1;
  bool empty = false;
  for (const Size size : shape) {
    require(size >= 0, "the shape ", shape, " has a negative size");
    const bool is_zero = size < 1;
    require(size <= kMaxElements && (is_zero || (count *= size) <= kMaxElements), "the shape ",
            shape, " is above the limit of ", kMaxElements, " elements");
    empty |= is_zero;
  }
  return empty ? Size(0) : count;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Size& size = result[a.size() - b.size() + i];
    require(size == 1 || b[i] == 1 || size == b[i], a, " and ", b, " do not broadcast");
    if (size == 1) size = b[i];
  }
  return result;
}

Axes identity_order(size_t rank) {
  Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Axes inverse_order(const Axes& order) {
  Axes inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int>(i);
  return inverse;
}

View View::dense(const Shape& shape) {
  View view{shape, Shape(shape.size(), 1)};
  for (size_t i = shape.size(); i-- > 1;) view.strides[i - 1] = view.strides[i] * shape[i];
  return view;
}

bool View::is_dense() const {
  const View flat = collapsed();
  return flat.shape.empty() || flat.strides == Shape{1};
}

View View::transposed(const Axes& order) const {
  return {permute(shape, order), permute(strides, order), offset};
}

View View::sliced(const Shape& starts, const Shape& steps, const Shape& sizes) const {
  View view{sizes, strides, offset};
  for (size_t i = 0; i < sizes.size(); ++i) {
    view.offset += starts[i] * strides[i];
    if (sizes[i] > 1) view.strides[i] *= steps[i];
  }
  return view;
}

View View::broadcast_to(const Shape& target) const {
  View view{target, Shape(target.size(), 0), offset};
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1) view.strides[target.size() - shape.size() + i] = strides[i];
  }
  return view;
}

View View::collapsed() const {
  View view{{}, {}, offset};
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (!view.shape.empty() && stays_equal(view.strides.back(), strides[i] * shape[i])) {
      view.shape.back() *= shape[i];
      view.strides.back() = strides[i];
    } else {
      view.shape.push_back(shape[i]);
      view.strides.push_back(strides[i]);
    }
  }
  return view;
}

std::optional<View> View::reshaped(const Shape& target) const {
  View view = dense(target);
  view.offset = offset;
  if (element_count(target) == 0) return view;
  // Each target axis must be cut from one evenly spaced run of the source.
  View runs = collapsed();
  for (size_t i = target.size(); i-- > 0;) {
    if (target[i] == 1) continue;
    if (!stays_equal(runs.shape.back() % target[i], 0)) return std::nullopt;
    view.strides[i] = runs.strides.back();
    runs.strides.back() *= target[i];
    runs.shape.back() /= target[i];
    if (runs.shape.back() == 1) {
      runs.shape.pop_back();
      runs.strides.pop_back();
    }
  }
  return view;
}

std::pair<Size, Size> View::extent() const {
  Size first = offset;
  Size last = offset;
  for (size_t i = 0; i < shape.size(); ++i) {
    (strides[i] < 0 ? first : last) += strides[i] * (shape[i] - 1);
  }
  return {first, last};
}

std::vector<int64_t> View::offsets() const {
  std::vector<int64_t> all(element_count(shape), offset);
  if (all.empty()) return all;
  size_t filled = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const size_t block = filled;
    const int64_t stride = strides[axis];
    for (const size_t end = block * shape[axis]; filled < end; ++filled)
      all[filled] = all[filled - block] + stride;
  }
  return all;
}

View rows_of(const View& view) {
  View rows = view;
  if (!rows.shape.empty()) rows.shape.back() = 1;
  return rows;
}

Size vectorizability(const View& view, int lanes) {
  if (view.strides.empty() || view.strides.back() != 1) return 0;
  const auto is_aligned = [&](Size elements) {
    return Size::of([](int64_t rest, int64_t) { return int64_t{rest == 0}; }, elements % lanes);
  };
  Size all = is_aligned(channels_of(view)) * is_aligned(view.offset);
  for (const Size stride : rows_of(view).collapsed().strides) all *= is_aligned(stride);
  return all;
}

bool is_vectorizable(const View& view, int lanes) { return vectorizability(view, lanes) > 0; }

}  // namespace clpace
