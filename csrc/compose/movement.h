#pragma once

#include "graph/builder.h"

// Operators that only move elements. Axes may be negative.
namespace clpace::compose {

Value slice_axis(Builder& b, Value x, int axis, int64_t start, int64_t size, int64_t step = 1);
Value reverse(Builder& b, Value x, int axis);
// The sizes must add up to the axis.
std::vector<Value> split(Builder& b, Value x, int axis, const Shape& sizes);
// Adds an axis of size 1. A negative axis counts from the result's end.
Value insert_axis(Builder& b, Value x, int axis);
// Drops axes of size 1.
Value remove_axes(Builder& b, Value x, const Axes& axes);
// Reshapes a vector so that it broadcasts along that axis of `target`. One element becomes a
// scalar.
Value along_axis(Builder& b, Value vector, Value target, int axis);
Value tile(Builder& b, Value x, const Shape& repeats);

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
