// Implicit GEMM. The group copies a stage of pixels and weights to local memory with coalesced
// loads, and fetches the next stage into registers while it multiplies.

#include "product.cl"
#include "interleaved_tile.cl"
#include "finish_tile.cl"

// A stage is this many quads deep. Quads are numbered through all the taps.
GIVEN int STAGE;
GIVEN Divisor quads_per_tap(PARAMS);
// Packed as [panels, taps, depth rounded up to quads, GROUP_COLUMNS / 4] quads.
GIVEN type Weights;
GIVEN Weights weights_at(PARAMS, int index);
GIVEN float4 load_weights(PARAMS, Weights from, int further);

// The spare quad in each row spreads the rows over the memory banks.
#define PITCH (STAGE + 1)
#define PIXEL_QUADS (GROUP_ROWS * PITCH)
#define WEIGHT_QUADS (STAGE * GROUP_COLUMNS)
#define STAGED_QUADS (PIXEL_QUADS + WEIGHT_QUADS)

// Each item copies this many quads of a stage, though its last ones may be spare.
#define PIXEL_LOADS ((GROUP_ROWS * STAGE + GROUP - 1) / GROUP)
#define WEIGHT_LOADS ((WEIGHT_QUADS + GROUP - 1) / GROUP)

INLINE int copied_quad(void) { return (int)get_local_id(0) % STAGE; }
INLINE int copied_row(int i) { return (int)get_local_id(0) / STAGE + i * (GROUP / STAGE); }
INLINE int copied_weight(int i) { return (int)get_local_id(0) + i * GROUP; }
INLINE bool copies_row(int i) { return GROUP_ROWS * STAGE % GROUP == 0 || copied_row(i) < GROUP_ROWS; }
INLINE bool copies_weight(int i) { return WEIGHT_QUADS % GROUP == 0 || copied_weight(i) < WEIGHT_QUADS; }

// Loads the item's share of the stage that starts at quad `first`. From quad `end` on it is zero.
INLINE void load_stage(PARAMS, const Origin origins[PIXEL_LOADS], int first, int end,
                       float4 pixels[PIXEL_LOADS], float4 weights[WEIGHT_LOADS]) {
  const Divisor tap_quads = quads_per_tap(ARGS);
  const int slice = first + copied_quad();
  const int tap = TAPS > 1 ? divide(slice, tap_quads) : 0;
  UNROLL for (int i = 0; i < PIXEL_LOADS; ++i) {
    const int at = tap_offset(ARGS, origins[i], tap);
    pixels[i] = 0;
    if (copies_row(i) && slice < end) pixels[i] = load_tap(ARGS, at, 4 * (slice - tap * tap_quads.value));
  }
  const Weights panel = weights_at(ARGS, own_panel() * (TAPS * tap_quads.value * GROUP_COLUMNS));
  UNROLL for (int i = 0; i < WEIGHT_LOADS; ++i) {
    const int index = first * GROUP_COLUMNS + copied_weight(i);
    weights[i] = 0;
    if (copies_weight(i) && index < end * GROUP_COLUMNS) weights[i] = load_weights(ARGS, panel, index);
  }
}

INLINE void share_stage(const float4 pixels[PIXEL_LOADS], const float4 weights[WEIGHT_LOADS],
                        local float4* staged) {
  UNROLL for (int i = 0; i < PIXEL_LOADS; ++i) {
    if (copies_row(i)) staged[copied_row(i) * PITCH + copied_quad()] = pixels[i];
  }
  UNROLL for (int i = 0; i < WEIGHT_LOADS; ++i) {
    if (copies_weight(i)) staged[PIXEL_QUADS + copied_weight(i)] = weights[i];
  }
}

INLINE void multiply_stage(float4 sums[OWN_QUADS], local const float4* staged) {
  UNROLL for (int step = 0; step < STAGE / SPLIT; ++step) {
    const int slice = step * SPLIT + own_plane();
    float4 values[TILE_ROWS];
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
      values[i] = staged[row_in_group(own_item(), i * TILE_QUADS) * PITCH + slice];
    }
    UNROLL for (int q = 0; q < TILE_QUADS; ++q) {
      local const float4* w =
          staged + PIXEL_QUADS + slice * GROUP_COLUMNS + column_in_group(own_item(), q) / 4;
      const float4 w0 = w[0], w1 = w[GROUP_COLUMNS / 4];
      const float4 w2 = w[2 * GROUP_COLUMNS / 4], w3 = w[3 * GROUP_COLUMNS / 4];
      UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
        const int j = i * TILE_QUADS + q;
        sums[j] = multiply_add(sums[j], values[i], w0, w1, w2, w3);
      }
    }
  }
}

KERNEL {
  local float4 staged[STAGED_QUADS > PLANE_QUADS ? STAGED_QUADS : PLANE_QUADS];
  prefetch_upcoming(ARGS);
  const int begin = first_tap(ARGS) * quads_per_tap(ARGS).value;
  const int end = end_tap(ARGS) * quads_per_tap(ARGS).value;

  Origin origins[PIXEL_LOADS];
  UNROLL for (int i = 0; i < PIXEL_LOADS; ++i) origins[i] = origin_of(ARGS, first_row() + copied_row(i));
  float4 sums[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) sums[j] = 0;

  float4 pixels[PIXEL_LOADS];
  float4 weights[WEIGHT_LOADS];
  load_stage(ARGS, origins, begin, end, pixels, weights);
  UNROLL_BY(1) for (int first = begin; first < end; first += STAGE) {
    share_stage(pixels, weights, staged);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (first + STAGE < end) load_stage(ARGS, origins, first + STAGE, end, pixels, weights);
    multiply_stage(sums, staged);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  finish_tile(ARGS, sums, staged);
}
