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

}  // namespace clpace::compose
