// For product.cl: the pixels are computed as they are needed, and never reach memory. Their rows
// stand in for offsets.

#include "single_tap.cl"

// The producer's main operation: prologue_window.cl or prologue_none.cl. Each defines
//   float4 produce(PARAMS, int row, int channel)
GIVEN file producer;
GIVEN float4 finish_producer(PARAMS, float4 result, int row, int channel);

INLINE Origin origin_of(PARAMS, int row) { return min(row, row_count(ARGS) - 1); }

INLINE Quad load_tap(PARAMS, int row, int channel) {
  return quad_of(ARGS, finish_producer(ARGS, produce(ARGS, row, channel), row, channel));
}
