// For product.cl: each row is a window over an image.

#include "volume.cl"

GIVEN int batch_offset(PARAMS, int batch);
GIVEN Quad load_input(PARAMS, int at, int channel);
// This many leading columns have weights for the middle tap only.
GIVEN int pointwise_columns(PARAMS);
// A transposed convolution sets its input pixels this far apart, with padding between them.
GIVEN int TRANSPOSED;
GIVEN Divisor spacing_down(PARAMS);
GIVEN Divisor spacing_across(PARAMS);

#define SLICE_TAPS (WINDOW_HEIGHT * WINDOW_WIDTH)
#define TAPS (WINDOW_DEPTH * SLICE_TAPS)

INLINE int first_tap(PARAMS) { return first_column() < pointwise_columns(ARGS) ? TAPS / 2 : 0; }
INLINE int end_tap(PARAMS) { return first_column() < pointwise_columns(ARGS) ? TAPS / 2 + 1 : TAPS; }

typedef struct {
  int image_offset, front, top, left;
} Origin;

INLINE int image_offset(PARAMS, int image) {
  return batch_offset(ARGS, own_batch()) + input_offset(ARGS, image, 0, 0);
}

INLINE Origin origin_of(PARAMS, int row) {
  const Pixel pixel = output_pixel(ARGS, min(row, row_count(ARGS) - 1));
  const Slices slices = slices_for(ARGS, pixel.image);
  return (Origin){image_offset(ARGS, slices.first_image), slices.front,
                  tap_position(slide_down(ARGS), pixel.y, 0),
                  tap_position(slide_across(ARGS), pixel.x, 0)};
}

INLINE int pixel_offset(PARAMS, int image_start, int y, int x) {
  return is_in_image(ARGS, y, x) ? image_start + input_offset(ARGS, 0, y, x) : OUTSIDE;
}

INLINE int tap_offset(PARAMS, Origin origin, int tap) {
#if IN_VOLUMES
  const int z = slice_at(ARGS, origin.front, tap / SLICE_TAPS);
  if (z < 0) return OUTSIDE;
  origin.image_offset += input_offset(ARGS, z, 0, 0);
  tap %= SLICE_TAPS;
#endif
  int y = origin.top + tap / WINDOW_WIDTH * slide_down(ARGS).dilation;
  int x = origin.left + tap % WINDOW_WIDTH * slide_across(ARGS).dilation;
#if TRANSPOSED
  y = unspaced(y, spacing_down(ARGS));
  x = unspaced(x, spacing_across(ARGS));
#endif
  return pixel_offset(ARGS, origin.image_offset, y, x);
}

// Lanes past the last channel hold the padding too, and must not be used unless it is finite.
INLINE Quad load_tap(PARAMS, int at, int channel) {
  return at != OUTSIDE ? load_input(ARGS, at, channel) : quad_of(ARGS, (float4)pad_value(ARGS));
}
