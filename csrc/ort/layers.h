#pragma once

#include "ort/call.h"

// What the float operators share with their quantized forms.
namespace clpace::ort {

// Declines a convolution that is not known to be 1-D or 2-D.
void check_convolution(const Node& node, size_t filter_index);
Value convolve(Call& c, Value x, Value filter, std::optional<Value> bias);

// As numpy.matmul.
Value multiply_matrices(Builder& b, Value left, Value right);

}  // namespace clpace::ort
