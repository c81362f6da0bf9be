#include "compose/convolution.h"

#include <algorithm>

#include "base/error.h"
#include "compose/movement.h"

namespace clpace::compose {
namespace {

// Whether every output pixel along the axis gets exactly one input pixel and one tap.
bool tiles_output(const Scatter& axis, int64_t input_size, int64_t taps) {
  return axis.stride == taps && axis.dilation == 1 && axis.crop_before == 0 &&
         axis.output_size == input_size * taps;
}

}  // namespace

op::Slide same_padding(op::Slide slide, int64_t input_size, bool extra_before) {
  require(slide.stride > 0, "the stride is ", slide.stride);
  const int64_t reach = (ceil_div(input_size, slide.stride) - 1) * slide.stride + slide.span();
  const int64_t total = std::max<int64_t>(reach - input_size, 0);
  slide.pad_before = extra_before ? total - total / 2 : total / 2;
  slide.pad_after = total - slide.pad_before;
  return slide;
}

Value transposed_conv(Builder& b, Value image, Value filter, const std::array<Scatter, 2>& axes,
                      int64_t groups) {
  require(b.rank(image) == 4 && b.rank(filter) == 4, "the image and the filter must have rank 4");
  const Shape input = b.shape(image);
  const Shape taps = b.shape(filter);

  if (groups == 1 && tiles_output(axes[0], input[1], taps[0]) &&
      tiles_output(axes[1], input[2], taps[1])) {
    const Value pointwise = b.reshape(b.transpose(filter, {2, 0, 1, 3}), {1, 1, taps[2], -1});
    return depth_to_space(b, b.conv(image, pointwise, {}), taps[0], taps[1]);
  }

  op::Conv conv;
  conv.groups = groups;
  for (int i = 0; i < 2; ++i) {
    const Scatter& axis = axes[i];
    op::Slide& slide = conv.window[i];
    slide.dilation = axis.dilation;
    slide.pad_before = (taps[i] - 1) * axis.dilation - axis.crop_before;
    slide.pad_after = axis.output_size + axis.crop_before - ((input[i + 1] - 1) * axis.stride + 1);
    conv.spread[i] = axis.stride;
  }
  return b.conv(image, reverse(b, reverse(b, filter, 0), 1), conv);
}

}  // namespace clpace::compose
