// For conv_direct.cl: products of 8-bit integers, four to a word. With x and w as they are stored,
//   sum((x - x0)(w - w0)) = sum(x w) - w0 sum(x) - x0 sum(w - w0)
// The last sum is known for each column. Padding holds x0, and spare weights hold w0.

// For the tile's columns, the weights of four input channels.
GIVEN type Line;
// Packed as [panels, taps, quads of depth, COLUMN_ITEMS] lines, and [panels, COLUMN_ITEMS] sums.
GIVEN type Weights;
GIVEN Weights weights_at(PARAMS, int index);
GIVEN Line load_weights(PARAMS, Weights from, int further);
GIVEN type ColumnSums;
GIVEN ColumnSums column_sums_at(PARAMS, int index);
GIVEN Sums load_column_sums(PARAMS, ColumnSums from, int further);
GIVEN float pixel_scale(PARAMS);
GIVEN int pixel_zero_point(PARAMS);
// Whether w0 is other than zero, and w0 in each byte of a word.
GIVEN int ASYMMETRIC;
GIVEN uint weight_zero_points(PARAMS);

#include "dot_products.cl"

INLINE Sums first_sums(PARAMS) {
  const int index = own_panel() * COLUMN_ITEMS + own_item() % COLUMN_ITEMS;
  const Sums columns = load_column_sums(ARGS, column_sums_at(ARGS, index), 0);
  return columns * (own_plane() == 0 ? -(pixel_zero_point(ARGS) + PIXEL_BIAS) : 0);
}

INLINE Weights weights_of(PARAMS, int tap, int channel) {
  const int line = (own_panel() * TAPS + tap) * ((depth(ARGS) + 3) >> 2) + (channel >> 2);
  return weights_at(ARGS, line * COLUMN_ITEMS + own_item() % COLUMN_ITEMS);
}

INLINE Weights next_weights(PARAMS, Weights weights) { return weights + STEP / 4 * COLUMN_ITEMS; }

INLINE void multiply_step(PARAMS, Sums sums[TILE_ROWS], const Cursor at[TILE_ROWS],
                          Weights weights, int channel, int lanes, uint* largest) {
  const Line line = load_weights(ARGS, weights, 0);
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    const Quad pixel = load_pixel(ARGS, at[i], channel);
    sums[i] = dot_line(line, pixel, sums[i]);
    if (ASYMMETRIC) sums[i] -= dot_line((Line)weight_zero_points(ARGS), pixel, (Sums)0).s0;
  }
}

INLINE Floats floats_of(PARAMS, Sums sums) { return converted(sums) * pixel_scale(ARGS); }
