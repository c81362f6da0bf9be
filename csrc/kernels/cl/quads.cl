// For kernels that number the quads of their output, row by row, and share them out.

GIVEN int quad_count(PARAMS);
GIVEN Divisor quads_per_row(PARAMS);

typedef struct {
  int row, channel;
} Place;

INLINE Place place_of(PARAMS, int index) {
  const Divisor width = quads_per_row(ARGS);
  const int row = divide(index, width);
  return (Place){row, 4 * (index - row * width.value)};
}
