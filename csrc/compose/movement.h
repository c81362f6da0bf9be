#pragma once

#include <functional>

#include "graph/builder.h"

// Operators that only move elements. Axes may be negative.
namespace clpace::compose {

Value slice_axis(Builder& b, Value x, int axis, Size start, Size size, int64_t step = 1);
Value reverse(Builder& b, Value x, int axis);
// The sizes must add up to the axis.
std::vector<Value> split(Builder& b, Value x, int axis, const Shape& sizes);
// Adds an axis of size 1. A negative axis counts from the result's end.
Value insert_axis(Builder& b, Value x, int axis);
// Drops axes of size 1.
Value remove_axes(Builder& b, Value x, const Axes& axes);
// The same, but no axes means all that have size 1.
Value squeeze(Builder& b, Value x, const Axes& axes);
// The `count` slices along an axis of that size, without the axis.
std::vector<Value> unstack(Builder& b, Value x, int axis, int64_t count);
// Swaps the last two axes.
Value transpose_matrices(Builder& b, Value x);
// Reshapes a vector so that it broadcasts along that axis of `target`. One element becomes a
// scalar.
Value along_axis(Builder& b, Value vector, Value target, int axis);
Value tile(Builder& b, Value x, const Shape& repeats);
// Applies an operation on images to one axis of any tensor, by making that axis the height.
Value as_height(Builder& b, Value x, int axis, const std::function<Value(Value)>& on_image);

// 0, 1, 2... along one axis of x, shaped to broadcast against it.
Value positions_along(Builder& b, Value x, int axis, DType type);
// Whether the indices equal each position on a new axis of size `depth`.
Value one_hot(Builder& b, Value indices, int axis, int64_t depth);

// Pads with a one-element value of x's type, which need not be float or known. Negative amounts
// crop.
Value pad_with(Builder& b, Value x, const Shape& before, const Shape& after, Value fill);

// What lies beyond the edge of a b c, as in numpy.pad.
enum class Border {
  kReflect,    // c b | a b c | b a
  kSymmetric,  // b a | a b c | c b
  kEdge,       // a a | a b c | c c
  kWrap,       // b c | a b c | a b
};
Value pad_border(Builder& b, Value x, const Shape& before, const Shape& after, Border border);

// On [batch, height, width, channels]. The deep side's channels are ordered by block row, then
// block column, then channel.
Value depth_to_space(Builder& b, Value image, int64_t block_height, int64_t block_width);
Value space_to_depth(Builder& b, Value image, int64_t block_height, int64_t block_width);

}  // namespace clpace::compose
