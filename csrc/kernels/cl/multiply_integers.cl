// For conv_direct.cl: products of 8-bit integers, four to a word. With x and w as they are stored,
//   sum((x - x0)(w - w0)) = sum(x w) - w0 sum(x) - x0 sum(w - w0)
// The last sum is known for each column. Padding holds x0, and spare weights hold w0.

// For the tile's columns, the weights of four input channels.
GIVEN type Line;
// Packed as [panels, taps, quads of depth, COLUMN_ITEMS] lines, and [panels, COLUMN_ITEMS] sums.
GIVEN Line load_weights(PARAMS, int first, int index);
GIVEN Sums load_column_sums(PARAMS, int first, int index);
GIVEN float pixel_scale(PARAMS);
GIVEN int pixel_zero_point(PARAMS);
// Whether w0 is other than zero, and w0 in each byte of a word.
GIVEN int ASYMMETRIC;
GIVEN uint weight_zero_points(PARAMS);

#include "dot_products.cl"

INLINE Sums first_sums(PARAMS) {
  const Sums columns = load_column_sums(ARGS, own_panel() * COLUMN_ITEMS, own_item() % COLUMN_ITEMS);
  return columns * (own_plane() == 0 ? -(pixel_zero_point(ARGS) + PIXEL_BIAS) : 0);
}

INLINE void multiply_step(PARAMS, Sums sums[TILE_ROWS], const int at[TILE_ROWS], int tap,
                          int channel, int lanes) {
  const int quads = (depth(ARGS) + 3) >> 2;
  const int panel = own_panel() * (TAPS * quads * COLUMN_ITEMS) + own_item() % COLUMN_ITEMS;
  const Line line = load_weights(ARGS, panel, (tap * quads + (channel >> 2)) * COLUMN_ITEMS);
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    const Quad pixel = load_tap(ARGS, at[i], channel);
    sums[i] = dot_line(line, pixel, sums[i]);
    if (ASYMMETRIC) sums[i] -= dot_line((Line)weight_zero_points(ARGS), pixel, (Sums)0).s0;
  }
}

INLINE Floats floats_of(PARAMS, Sums sums) { return converted(sums) * pixel_scale(ARGS); }
