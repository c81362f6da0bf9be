// For product.cl: a matrix, or the image of a pointwise convolution.

#include "single_tap.cl"

GIVEN int batch_offset(PARAMS, int batch);
GIVEN int row_offset(PARAMS, int row);
GIVEN Quad load_tap(PARAMS, int at, int channel);

INLINE Origin origin_of(PARAMS, int row) {
  return batch_offset(ARGS, own_batch()) + row_offset(ARGS, min(row, row_count(ARGS) - 1));
}
