// Each pixel is a weighted sum of input pixels. For each axis, two tables list the input positions
// and the weights of each output position's taps.

#include "image.cl"
#include "output.cl"
#include "quads.cl"

GIVEN int taps_down(PARAMS);
GIVEN int position_down(PARAMS, int at);
GIVEN float weight_down(PARAMS, int at);
GIVEN int taps_across(PARAMS);
GIVEN int position_across(PARAMS, int at);
GIVEN float weight_across(PARAMS, int at);
GIVEN float4 load_input(PARAMS, int at, int channel);

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));
  const Pixel pixel = output_pixel(ARGS, place.row);
  float4 sum = 0;
  for (int i = pixel.y * taps_down(ARGS); i < (pixel.y + 1) * taps_down(ARGS); ++i) {
    const int y = position_down(ARGS, i);
    float4 line = 0;
    for (int j = pixel.x * taps_across(ARGS); j < (pixel.x + 1) * taps_across(ARGS); ++j) {
      const int at = input_offset(ARGS, pixel.image, y, position_across(ARGS, j));
      line += load_input(ARGS, at, place.channel) * weight_across(ARGS, j);
    }
    sum += line * weight_down(ARGS, i);
  }
  finish(ARGS, sum, place.row, place.channel);
}
