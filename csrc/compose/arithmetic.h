#pragma once

#include "graph/builder.h"

// Operators that both front ends need, written in terms of the graph's primitives.
namespace clpace::compose {

// A scalar of x's type.
Value scalar_like(Builder& b, Value x, double value);
// fn(x, value), with the value in x's type.
Value with_scalar(Builder& b, Fn fn, Value x, double value);

// Python's // and %: the quotient rounds down, and the remainder takes the divisor's sign.
Value floor_div(Builder& b, Value dividend, Value divisor);
Value floor_mod(Builder& b, Value dividend, Value divisor);
Value not_equal(Builder& b, Value x, Value y);

// Reduces an axis that is not empty to size 1. Exact for integers, which Builder::reduce lacks.
Value reduce_exactly(Builder& b, Value x, op::Reduce::Kind kind, int axis);
Value cumulative_sum(Builder& b, Value x, int axis, bool exclusive, bool backwards);
// x / (bias + alpha * mean)^beta, where the mean is that of the squares in a window on the axis.
Value local_response_norm(Builder& b, Value x, int axis, const op::Slide& window, double alpha,
                          float bias, float beta);

}  // namespace clpace::compose
