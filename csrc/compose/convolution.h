#pragma once

#include <array>

#include "graph/builder.h"

namespace clpace::compose {

// The slide, padded so that it gives ceil(input_size / stride) results. An odd amount puts the
// extra pixel after the input, or before it if asked.
op::Slide same_padding(op::Slide slide, int64_t input_size, bool extra_before = false);

// One axis of a transposed convolution. Input pixel i and filter tap k add to the output at
// i * stride + k * dilation - crop_before, if that lies within output_size.
struct Scatter {
  int64_t output_size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t crop_before = 0;
};

// The filter is [height, width, input channels per group, output channels], not flipped.
Value transposed_conv(Builder& b, Value image, Value filter, const std::array<Scatter, 2>& axes,
                      int64_t groups = 1);

}  // namespace clpace::compose
