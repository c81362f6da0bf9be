#pragma once

#include "ort/operators.h"

// What convolutions, pools and matrix products share with each other and their quantized forms.
namespace clpace::ort {

using Slides = std::vector<op::Slide>;

Shape spatial_sizes(const Builder& b, Value x);
bool pads_to_same(const Node& node);
// The window that the attributes describe, on an input of these sizes.
Slides slides_over(const Node& node, const Shape& taps, const Shape& sizes);

// How far a window reaches past the padded input, even at its first position.
inline Size overhang(const op::Slide& slide, Size size) {
  return slide.span() - slide.pad_before - size - slide.pad_after;
}

// Declines a convolution that is not known to be 1-D, 2-D or 3-D.
void check_convolution(const Node& node, size_t filter_index);
Value convolve(Call& c, Value x, Value filter, std::optional<Value> bias);

// As numpy.matmul.
Value multiply_matrices(Builder& b, Value left, Value right);

}  // namespace clpace::ort
