// A matrix product, its epilogue, and then a layer or RMS normalization. A group computes ROWS whole
// rows, so it reads all the weights, and the product never reaches memory.

#include "output.cl"
#include "mixing.cl"

GIVEN int DEPTH;
GIVEN int row_count(PARAMS);
GIVEN float4 load_input(PARAMS, int row, int channel);
GIVEN float4 finish_producer(PARAMS, float4 result, int row, int channel);
// Whether the mean is taken away first.
GIVEN int CENTRED;
GIVEN float epsilon(PARAMS);
GIVEN void watch_gain(PARAMS, float gain);

#define CHANNELS (4 * LINE_QUADS)

INLINE int first_row(void) { return get_group_id(0) * ROWS; }
// Spare rows repeat the last one.
INLINE int safe_row(PARAMS, int row) { return min(first_row() + row, row_count(ARGS) - 1); }

// Leaves the finished product in `rows`.
INLINE void multiply(PARAMS, SHARED Rows* rows, SHARED Rows* all_sums) {
  for (int i = own_id(); i < ROWS * DEPTH / 4; i += GROUP) {
    const int row = (uint)i % ROWS, channel = 4 * ((uint)i / ROWS);
    put_quad(rows, row, channel, load_input(ARGS, safe_row(ARGS, row), channel));
  }
  Rows sums[4 * OWN_QUADS];
  clear_sums(sums);
  WAIT_FOR_GROUP();
  mix_lines(ARGS, sums, (Rows)1, rows, 0, DEPTH);
  share_sums(sums, all_sums);
  WAIT_FOR_GROUP();
  for (int i = own_id(); i < ROWS * LINE_QUADS; i += GROUP) {
    const int row = (uint)i / LINE_QUADS, channel = 4 * ((uint)i % LINE_QUADS);
    const float4 product = mixed_quad(all_sums, row, channel);
    put_quad(rows, row, channel, finish_producer(ARGS, product, safe_row(ARGS, row), channel));
  }
  WAIT_FOR_GROUP();
}

KERNEL {
  SHARED Rows rows[DEPTH > CHANNELS ? DEPTH : CHANNELS];
  SHARED Rows scratch[SHARED_SUMS > 2 * PARTS + 2 ? SHARED_SUMS : 2 * PARTS + 2];
  multiply(ARGS, rows, scratch);

  Rows centre = 0;
#if CENTRED
  // Summing differences from one element keeps a large mean from drowning a small variance.
  Rows differences = 0;
  for (int c = own_id(); c < CHANNELS; c += GROUP) differences += rows[c] - rows[0];
  centre = rows[0] + across_group(false, differences, scratch) / CHANNELS;
#endif
  Rows squares = 0;
  for (int c = own_id(); c < CHANNELS; c += GROUP) squares += (rows[c] - centre) * (rows[c] - centre);
  const Rows scale = rsqrt(across_group(false, squares, scratch + PARTS) / CHANNELS + epsilon(ARGS));
  SHARED Rows* summary = scratch + 2 * PARTS;
  if (own_id() == 0) summary[0] = centre, summary[1] = scale;
  WAIT_FOR_GROUP();

  for (int i = own_id(); i < ROWS * LINE_QUADS; i += GROUP) {
    const int row = (uint)i / LINE_QUADS, channel = 4 * ((uint)i % LINE_QUADS);
    if (first_row() + row >= row_count(ARGS)) break;
    const float own_centre = ((SHARED const float*)summary)[row];
    const float own_scale = ((SHARED const float*)summary)[ROWS + row];
    if (channel == 0) watch_gain(ARGS, (fabs(own_centre) + 0x1p-14f) * own_scale);
    finish(ARGS, (get_quad(rows, row, channel) - own_centre) * own_scale, first_row() + row, channel);
  }
}
