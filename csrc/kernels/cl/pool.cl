// The maximum or the average of each window.

#include "output.cl"
#include "quads.cl"
#include "window.cl"

GIVEN int MAXIMUM;
// Whether an average counts the padding, up to these positions.
GIVEN int COUNTS_PADDING;
GIVEN int padded_bottom(PARAMS);
GIVEN int padded_right(PARAMS);
GIVEN float4 load_input(PARAMS, int at, int channel);

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));
  const Pixel pixel = output_pixel(ARGS, place.row);
  float4 result = pad_value(ARGS);
  int count = 0;
  for (int ky = 0; ky < WINDOW_HEIGHT; ++ky) {
    const int y = tap_position(slide_down(ARGS), pixel.y, ky);
    for (int kx = 0; kx < WINDOW_WIDTH; ++kx) {
      const int x = tap_position(slide_across(ARGS), pixel.x, kx);
      const bool inside = is_in_image(ARGS, y, x);
      // Loading regardless lets all the window's loads be in flight at once.
      const int at = inside ? input_offset(ARGS, pixel.image, y, x) : 0;
      const float4 value = load_input(ARGS, at, place.channel);
      if (inside) result = MAXIMUM ? max_or_nan(result, value) : result + value;
      count += COUNTS_PADDING ? y < padded_bottom(ARGS) && x < padded_right(ARGS) : inside;
    }
  }
  finish(ARGS, MAXIMUM ? result : divided(result, (float4)count), place.row, place.channel);
}
