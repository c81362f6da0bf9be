#include "compose/movement.h"

#include <algorithm>
#include <numeric>

#include "graph/limits.h"

namespace clpace::compose {
namespace {

int64_t wrapped(int64_t index, int64_t period) { return (index % period + period) % period; }

int64_t source_index(int64_t index, int64_t size, Border border) {
  if (border == Border::kEdge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  if (border == Border::kWrap) return wrapped(index, size);
  const int64_t repeated_edge = border == Border::kSymmetric ? 1 : 0;
  const int64_t period = 2 * (size - 1 + repeated_edge);
  const int64_t phase = wrapped(index, period);
  return phase < size ? phase : period - repeated_edge - phase;
}

// Applies the negative amounts of a padding.
Value crop(Builder& b, Value x, const Shape& before, const Shape& after) {
  const Shape shape = b.shape(x);
  require(before.size() == shape.size() && after.size() == shape.size(),
          "the padding does not match the shape ", shape);
  for (int axis = 0; axis < b.rank(x); ++axis) {
    require(is_padding(before[axis]) && is_padding(after[axis]), "the padding is too large");
    const Size start = std::max<Size>(-before[axis], 0);
    const Size size = shape[axis] - start + std::min<Size>(after[axis], 0);
    if (size != shape[axis]) x = slice_axis(b, x, axis, start, size);
  }
  return x;
}

Shape image_shape(const Builder& b, Value image, int64_t block_height, int64_t block_width) {
  require(b.rank(image) == 4, "the input must have rank 4");
  require(block_height > 0 && block_width > 0, "the block size must be positive");
  return b.shape(image);
}

}  // namespace

Value slice_axis(Builder& b, Value x, int axis, Size start, Size size, int64_t step) {
  axis = b.axis_of(x, axis);
  Shape sizes = b.shape(x);
  Shape starts(sizes.size(), 0);
  Shape steps(sizes.size(), 1);
  starts[axis] = start;
  steps[axis] = step;
  sizes[axis] = size;
  return b.slice(x, starts, steps, sizes);
}

Value reverse(Builder& b, Value x, int axis) {
  const Size size = b.shape(x)[b.axis_of(x, axis)];
  return size < 2 ? x : slice_axis(b, x, axis, size - 1, size, -1);
}

std::vector<Value> split(Builder& b, Value x, int axis, const Shape& sizes) {
  const Size whole = b.shape(x)[b.axis_of(x, axis)];
  const auto fits = [&](Size size) { return size >= 0 && size <= whole; };
  require(std::all_of(sizes.begin(), sizes.end(), fits) &&
              std::accumulate(sizes.begin(), sizes.end(), Size(0)) == whole,
          "the sizes ", sizes, " do not add up to ", whole);
  std::vector<Value> parts;
  Size start = 0;
  for (const Size size : sizes) {
    parts.push_back(slice_axis(b, x, axis, start, size));
    start += size;
  }
  return parts;
}

Value insert_axis(Builder& b, Value x, int axis) {
  Shape shape = b.shape(x);
  const int rank = b.rank(x) + 1;
  require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  shape.insert(shape.begin() + wrapped(axis, rank), 1);
  return b.reshape(x, shape);
}

Value remove_axes(Builder& b, Value x, const Axes& axes) {
  constexpr int64_t kRemoved = -1;
  Shape shape = b.shape(x);
  for (const int axis : axes) {
    Size& size = shape[b.axis_of(x, axis)];
    require(size == 1 || size == kRemoved, "axis ", axis, " has size ", size, ", not 1");
    size = kRemoved;
  }
  shape.erase(std::remove(shape.begin(), shape.end(), kRemoved), shape.end());
  return b.reshape(x, shape);
}

Value squeeze(Builder& b, Value x, const Axes& axes) {
  if (!axes.empty()) return remove_axes(b, x, axes);
  Shape shape = b.shape(x);
  shape.erase(std::remove(shape.begin(), shape.end(), 1), shape.end());
  return b.reshape(x, shape);
}

std::vector<Value> unstack(Builder& b, Value x, int axis, int64_t count) {
  std::vector<Value> parts = split(b, x, axis, Shape(count, 1));
  for (Value& part : parts) part = remove_axes(b, part, {axis});
  return parts;
}

Value transpose_matrices(Builder& b, Value x) {
  Axes order = identity_order(b.rank(x));
  std::swap(order[b.axis_of(x, -2)], order[b.axis_of(x, -1)]);
  return b.transpose(x, order);
}

Value along_axis(Builder& b, Value vector, Value target, int axis) {
  if (element_count(b.shape(vector)) == 1) return b.reshape(vector, {});
  axis = b.axis_of(target, axis);
  Shape shape(b.rank(target) - axis, 1);
  shape[0] = b.shape(target)[axis];
  return b.reshape(vector, shape);
}

Value tile(Builder& b, Value x, const Shape& repeats) {
  const Shape shape = b.shape(x);
  require(repeats.size() == shape.size(), "the repeats ", repeats, " do not match ", shape);
  element_count(repeats);
  // Each axis becomes [repeats, size]. Leaving out the ones keeps the rank low.
  Shape single;
  Shape repeated;
  Shape result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] != 1) {
      single.push_back(1);
      repeated.push_back(repeats[axis]);
    }
    if (shape[axis] != 1) {
      single.push_back(shape[axis]);
      repeated.push_back(shape[axis]);
    }
    result.push_back(shape[axis] * repeats[axis]);
  }
  if (repeated.size() <= kMaxRank) {
    return b.reshape(b.broadcast(b.reshape(x, single), repeated), result);
  }
  // Too many axes for one copy, so each is repeated in turn.
  for (int axis = 0; axis < b.rank(x); ++axis) {
    Shape sizes = b.shape(x);
    const Size outer = element_count({sizes.begin(), sizes.begin() + axis});
    const Size inner = element_count({sizes.begin() + axis, sizes.end()});
    sizes[axis] = result[axis];
    x = b.reshape(b.broadcast(b.reshape(x, {outer, 1, inner}), {outer, repeats[axis], inner}),
                  sizes);
  }
  return x;
}

Value as_height(Builder& b, Value x, int axis, const std::function<Value(Value)>& on_image) {
  Shape shape = b.shape(x);
  const Size outer = element_count({shape.begin(), shape.begin() + axis});
  const Size inner = element_count({shape.begin() + axis + 1, shape.end()});
  const Value image = on_image(b.reshape(x, {outer, shape[axis], 1, inner}));
  shape[axis] = b.shape(image)[1];
  return b.reshape(image, shape);
}

Value positions_along(Builder& b, Value x, int axis, DType type) {
  return along_axis(b, b.progression(0, 1, b.shape(x)[b.axis_of(x, axis)], type), x, axis);
}

Value one_hot(Builder& b, Value indices, int axis, int64_t depth) {
  indices = insert_axis(b, indices, axis);
  Shape result = b.shape(indices);
  result[b.axis_of(indices, axis)] = depth;
  const Value classes = positions_along(b, b.broadcast(indices, result), axis, b.type(indices));
  return b.apply(Fn::kEqual, {indices, classes});
}

Value pad_with(Builder& b, Value x, const Shape& before, const Shape& after, Value fill) {
  fill = b.reshape(fill, {});
  if (const auto known = b.known(fill); known && b.type(x) == DType::kF32) {
    return b.pad(x, before, after, known->floats()[0]);
  }
  x = crop(b, x, before, after);
  for (int axis = 0; axis < b.rank(x); ++axis) {
    const auto margin = [&](Size size) {
      Shape shape = b.shape(x);
      shape[axis] = size;
      return b.broadcast(fill, shape);
    };
    std::vector<Value> parts = {x};
    if (before[axis] > 0) parts.insert(parts.begin(), margin(before[axis]));
    if (after[axis] > 0) parts.push_back(margin(after[axis]));
    if (parts.size() > 1) x = b.concat(parts, axis);
  }
  return x;
}

Value pad_border(Builder& b, Value x, const Shape& before, const Shape& after, Border border) {
  x = crop(b, x, before, after);
  for (int axis = 0; axis < b.rank(x); ++axis) {
    if (before[axis] <= 0 && after[axis] <= 0) continue;
    const int64_t size = b.shape(x)[axis];
    require(size > 0, "an empty axis has no border to repeat");
    const int64_t lead = std::max<int64_t>(before[axis], 0);
    const Shape padded = {lead + size + std::max<int64_t>(after[axis], 0)};
    std::vector<int64_t> indices(host_elements(padded[0]));
    for (int64_t i = 0; i < padded[0]; ++i) indices[i] = source_index(i - lead, size, border);
    x = b.gather(x, b.constant(Constant::of(padded, indices, DType::kI32)), axis);
  }
  return x;
}

Value depth_to_space(Builder& b, Value image, int64_t block_height, int64_t block_width) {
  const Shape in = image_shape(b, image, block_height, block_width);
  const int64_t channels = in[3] / (block_height * block_width);
  const Value blocks = b.reshape(image, {in[0], in[1], in[2], block_height, block_width, channels});
  return b.reshape(b.transpose(blocks, {0, 1, 3, 2, 4, 5}),
                   {in[0], in[1] * block_height, in[2] * block_width, channels});
}

Value space_to_depth(Builder& b, Value image, int64_t block_height, int64_t block_width) {
  const Shape in = image_shape(b, image, block_height, block_width);
  const Size rows = in[1] / block_height;
  const Size columns = in[2] / block_width;
  const Value blocks = b.reshape(image, {in[0], rows, block_height, columns, block_width, in[3]});
  return b.reshape(b.transpose(blocks, {0, 1, 3, 2, 4, 5}),
                   {in[0], rows, columns, block_height * block_width * in[3]});
}

}  // namespace clpace::compose
