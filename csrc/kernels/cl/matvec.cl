// The product of one row and a constant matrix, which takes as long as reading the matrix does.
// A group takes a few columns, and its planes share out the depth. Neighbouring items load
// neighbouring vectors, so the group reads its weights as one stream. Further rows go to further
// groups, which find the weights in the cache.

#include "product.cl"

// A step is as deep as one word of quantized weights, or else a quad.
GIVEN int STEP_QUADS;
#define STEP (4 * STEP_QUADS)

// Four columns at the depth `channel + lane`, and the factor that a whole step has in common.
GIVEN float4 load_weights(PARAMS, int channel, int lane, int column);
GIVEN float4 load_scales(PARAMS, int channel, int column);

// Where the row comes from: row_in_memory.cl or row_from_norm.cl. Each defines
//   Row                                           what finds it
//   PREPARE_ROW(name)                             declares that, in the entry point
//   float4 load_row(PARAMS, Row, int channel)
typedef float Rows;
#include "group.cl"
GIVEN file row;

INLINE int own_column(void) { return first_column() + 4 * own_item(); }

INLINE float4 multiply_step(PARAMS, Row row, int channel, bool is_whole) {
  const int column = own_column();
  float4 sum = 0;
  UNROLL for (int lane = 0; lane < STEP; lane += 4) {
    if (is_whole || channel + lane < depth(ARGS)) {
      const float4 pixels = load_row(ARGS, row, channel + lane);
      sum += pixels.s0 * load_weights(ARGS, channel, lane, column);
      sum += pixels.s1 * load_weights(ARGS, channel, lane + 1, column);
      sum += pixels.s2 * load_weights(ARGS, channel, lane + 2, column);
      sum += pixels.s3 * load_weights(ARGS, channel, lane + 3, column);
    }
  }
  return sum * load_scales(ARGS, channel, column);
}

// Adds up the planes, eight at a time. The first plane's items get the totals.
INLINE float4 total_of(float4 sum, SHARED float4* sums) {
  const int item = own_id();
  UNROLL for (int planes = SPLIT; planes > 1; planes = (planes + 7) / 8) {
    const int left = (planes + 7) / 8;
    if (own_plane() >= left && own_plane() < planes) sums[item] = sum;
    WAIT_FOR_GROUP();
    if (own_plane() < left) {
      UNROLL for (int i = 1; i < planes / left; ++i) sum += sums[item + i * left * PLANE];
    }
  }
  return sum;
}

KERNEL {
  SHARED float4 sums[GROUP];
  prefetch_upcoming(ARGS);
  PREPARE_ROW(row);

  float4 sum = 0;
  int channel = STEP * own_plane();
  UNROLL_BY(4) for (; channel + STEP <= depth(ARGS); channel += STEP * SPLIT) {
    sum += multiply_step(ARGS, row, channel, true);
  }
  if (channel < depth(ARGS)) sum += multiply_step(ARGS, row, channel, false);

  sum = total_of(sum, sums);
  if (own_plane() == 0 && own_column() < channel_count(ARGS)) {
    finish(ARGS, sum, own_batch() * row_count(ARGS) + first_row(), own_column());
  }
}
