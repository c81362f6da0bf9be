#pragma once

#include "graph/builder.h"

// Fixed-point arithmetic on kI32, with the roundings of gemmlowp, which TFLite's CPU kernels use.
namespace clpace::compose {

// Floats that hold whole numbers, as kI32.
Value whole(Builder& b, Value x);
// Limits x to 16 bits.
Value saturated(Builder& b, Value x);

// x times a positive factor, or times one for each channel.
Value rescale(Builder& b, Value x, const std::vector<double>& factors);

// A function's result, in steps of 2^-15, for each 16-bit number that has so many integer bits.
// Negative numbers count from the table's end.
Constant sigmoid_table(int integer_bits);
Constant tanh_table(int integer_bits);

}  // namespace clpace::compose
