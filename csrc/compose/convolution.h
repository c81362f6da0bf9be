#pragma once

#include <functional>
#include <vector>

#include "graph/builder.h"

// Windows over images, [batch, height, width, channels], and over volumes, which have a depth in
// front of the height. A filter has the same spatial axes, and then [input channels per group,
// output channels].
namespace clpace::compose {

// The slide, padded so that it gives ceil(input_size / stride) results. An odd amount puts the
// extra pixel after the input, or before it if asked.
op::Slide same_padding(op::Slide slide, Size input_size, bool extra_before = false);

// With one slide for each spatial axis.
Value convolve(Builder& b, Value x, Value filter, const std::vector<op::Slide>& slides,
               int64_t groups = 1);

// One axis of a transposed convolution. Input pixel i and filter tap k add to the output at
// i * stride + k * dilation - crop_before, if that lies within output_size.
struct Scatter {
  Size output_size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t crop_before = 0;
};

// The filter is not flipped.
Value transposed_conv(Builder& b, Value x, Value filter, const std::vector<Scatter>& axes,
                      int64_t groups = 1);

// Applies an operation on images to an image, or to each slice of a volume. A convolution computes
// slices, so a bias that is added this way joins its kernel.
Value by_slices(Builder& b, Value x, const std::function<Value(Value)>& on_images);

}  // namespace clpace::compose
