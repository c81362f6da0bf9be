// For pixels_from_prologue.cl: a max pooling or a depthwise convolution.

#include "window.cl"

GIVEN int MAXIMUM;
GIVEN float4 load_input(PARAMS, int at, int channel);
GIVEN float4 load_filter(PARAMS, int row, int channel);

INLINE float4 produce(PARAMS, int row, int channel) {
  const Pixel pixel = output_pixel(ARGS, row);
  float4 result = MAXIMUM ? -INFINITY : 0.0f;
  UNROLL for (int tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; ++tap) {
    const int y = tap_position(slide_down(ARGS), pixel.y, tap / WINDOW_WIDTH);
    const int x = tap_position(slide_across(ARGS), pixel.x, tap % WINDOW_WIDTH);
    const int at = input_offset(ARGS, pixel.image, y, x);
    const float4 value =
        is_in_image(ARGS, y, x) ? load_input(ARGS, at, channel) : (float4)pad_value(ARGS);
    result = MAXIMUM ? max_or_nan(result, value) : result + value * load_filter(ARGS, tap, channel);
  }
  return result;
}
