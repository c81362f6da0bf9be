#pragma once

#include "graph/builder.h"

// Operators that write into a copy of a tensor, and the addressing that they share with gathers.
namespace clpace::compose {

// Makes one axis of the first `count`.
Value merge_leading_axes(Builder& b, Value x, size_t count);
// The kI32 positions on that axis, from coordinates on the leading axes of a shape. A negative
// coordinate counts from the end, and one that is out of range fails the run.
Value row_numbers(Builder& b, const std::vector<Value>& coordinates, const Shape& shape);
// For each index, its own coordinates, with its value in place of the one on the axis.
std::vector<Value> element_coordinates(Builder& b, Value data, Value indices, int axis);

// Applies the updates in turn at those coordinates, which broadcast against each other. Each update
// has the shape of the data's remaining axes. On kBool, kAdd is "or" and kMul is "and".
Value scatter(Builder& b, Value data, const std::vector<Value>& coordinates, Value updates,
              std::optional<Fn> combine);
// Overwrites a block. Its corner, a vector of integers, is moved as far as it takes to fit.
Value update_block(Builder& b, Value data, Value block, Value corner);

}  // namespace clpace::compose
