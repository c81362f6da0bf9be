#pragma once

#include "graph/builder.h"

namespace clpace::compose {

// The elements of x [rows, length] at each row's own kI32 positions [rows, count].
Value take_from_rows(Builder& b, Value x, Value positions);

struct Ranked {
  Value values;
  Value positions;  // kI32
};
// The largest or the smallest along an axis, in order. The first of equals wins, and NaN loses.
Ranked top_k(Builder& b, Value x, int axis, int64_t count, bool largest);

}  // namespace clpace::compose
