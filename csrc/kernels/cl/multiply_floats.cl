// For conv_direct.cl: products in single or half precision.

// The weights of one input channel, for the tile's columns.
GIVEN type Line;
// weights_in_panels.cl or weights_in_place.cl. Each defines Weights, weights_of, next_weights, and
//   Line load_line(PARAMS, Weights, int lane)       for the channel `lane` further on
GIVEN file weights;
// Whether the products are halves and the sums are not. One step's products are then added up first.
GIVEN int WIDENS_PRODUCTS;
GIVEN Floats widened(Line products);
// A quad of pixels, in the precision of the weights.
GIVEN type Factors;
GIVEN Factors factors_of(Quad pixels);

INLINE Sums first_sums(PARAMS) { return 0; }
INLINE Floats floats_of(PARAMS, Sums sums) { return converted(sums); }

INLINE Line multiply_add(Line sum, Factors value, const Line lines[4], int lanes) {
  sum += value.s0 * lines[0];
  if (lanes > 1) sum += value.s1 * lines[1];
  if (lanes > 2) sum += value.s2 * lines[2];
  if (lanes > 3) sum += value.s3 * lines[3];
  return sum;
}

INLINE void multiply_step(PARAMS, Sums sums[TILE_ROWS], const Cursor at[TILE_ROWS],
                          Weights weights, int channel, int lanes, uint* largest) {
  Line lines[4];
  UNROLL for (int lane = 0; lane < 4; ++lane) {
    if (lane < lanes) lines[lane] = load_line(ARGS, weights, lane);
  }
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    const Quad pixels = load_pixel(ARGS, at[i], channel);
    note_size(pixels, largest);
    const Factors value = factors_of(pixels);
#if WIDENS_PRODUCTS
    sums[i] += widened(multiply_add((Line)0, value, lines, lanes));
#else
    sums[i] = multiply_add(sums[i], value, lines, lanes);
#endif
  }
}
