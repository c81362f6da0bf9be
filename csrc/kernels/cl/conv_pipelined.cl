// Implicit GEMM in floats, with one barrier for each stage. Both pixels and weights pass through
// the ring.

#include "product.cl"

#define OWN_QUADS (TILE_ROWS * TILE_QUADS)
#include "finish_bands.cl"

#define CHUNK_QUADS 1
#include "pipeline.cl"

// Packed as [panels, taps, depth rounded up to quads, GROUP_COLUMNS / 4] quads.
GIVEN type Weights;
GIVEN Weights weights_at(PARAMS, int index);
GIVEN float4 load_weights(PARAMS, Weights from, int further);

#define WEIGHT_CHUNKS (STAGE * GROUP_COLUMNS)
#define WEIGHT_COPIES COPIES_FOR(WEIGHT_CHUNKS)
#define STAGE_CHUNKS (PIXEL_CHUNKS + WEIGHT_CHUNKS)

// An item's rows are ROW_ITEMS apart, and its quads COLUMN_ITEMS. Four adjacent items form a square,
// so that they share both their pixels and their weights in pairs.
INLINE uint own_row(void) { return own_item() / (2 * COLUMN_ITEMS) * 2 + own_item() / 2 % 2; }
INLINE uint own_quad(void) { return own_item() / 4 % (COLUMN_ITEMS / 2) * 2 + own_item() % 2; }

// Asks for the item's share of the stage that starts at quad `first`. From the last quad on it is zero.
INLINE void request_stage(PARAMS, const Origin origins[PIXEL_COPIES], int first, local float4* stage,
                          float4 held[PIXEL_COPIES + WEIGHT_COPIES]) {
  const Weights panel = weights_at(ARGS, own_panel() * (TAPS * quads_per_tap(ARGS).value * GROUP_COLUMNS));
  UNROLL for (int i = 0; i < WEIGHT_COPIES; ++i) {
    const int index = first * GROUP_COLUMNS + copied_chunk(i);
    const bool is_needed = index < end_quad(ARGS) * GROUP_COLUMNS;
#if ASYNCHRONOUS
    local uint4* target = (local uint4*)stage + PIXEL_CHUNKS + copied_chunk(i);
    if (copies(i, WEIGHT_CHUNKS)) start_copy(target, panel + (is_needed ? index : 0), !is_needed);
#else
    held[PIXEL_COPIES + i] = 0;
    if (copies(i, WEIGHT_CHUNKS) && is_needed) held[PIXEL_COPIES + i] = load_weights(ARGS, panel, index);
#endif
  }
#if ASYNCHRONOUS
  copy_pixels(ARGS, origins, first, (local uint4*)stage);
  end_copy_batch();
#else
  const Source source = source_of(ARGS, first);
  UNROLL for (int i = 0; i < PIXEL_COPIES; ++i) {
    const int at = tap_offset(ARGS, origins[i], source.tap);
    held[i] = 0;
    if (copies(i, PIXEL_CHUNKS) && source.is_needed) held[i] = load_tap(ARGS, at, source.channel);
  }
#endif
}

// Stores what request_stage has left in registers.
INLINE void deliver_stage(local float4* stage, const float4 held[PIXEL_COPIES + WEIGHT_COPIES]) {
#if !ASYNCHRONOUS
  UNROLL for (int i = 0; i < PIXEL_COPIES; ++i) {
    if (copies(i, PIXEL_CHUNKS)) stage[pixel_target(i)] = held[i];
  }
  UNROLL for (int i = 0; i < WEIGHT_COPIES; ++i) {
    if (copies(i, WEIGHT_CHUNKS)) stage[PIXEL_CHUNKS + copied_chunk(i)] = held[PIXEL_COPIES + i];
  }
#endif
}

INLINE void multiply_stage(float4 sums[OWN_QUADS], local const float4* stage) {
  UNROLL for (int step = 0; step < STAGE / SPLIT; ++step) {
    const int slice = step * SPLIT + own_plane();
    float4 values[TILE_ROWS];
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) values[i] = stage[pixel_chunk(i * ROW_ITEMS + own_row(), slice)];
    local const float4* lines = stage + PIXEL_CHUNKS + slice * GROUP_COLUMNS + own_quad();
    UNROLL for (int lane = 0; lane < 4; ++lane) {
      UNROLL for (int q = 0; q < TILE_QUADS; ++q) {
        const float4 weights = lines[lane * ROW_QUADS + q * COLUMN_ITEMS];
        UNROLL for (int i = 0; i < TILE_ROWS; ++i) sums[i * TILE_QUADS + q] += lane_of(values[i], lane) * weights;
      }
    }
  }
}

INLINE void put_band(const float4 sums[OWN_QUADS], local float4* planes) {
  UNROLL for (int i = 0; i < BAND_ROWS / ROW_ITEMS; ++i) {
    local float4* row = planes + band_row(i * ROW_ITEMS + own_row());
    UNROLL for (int q = 0; q < TILE_QUADS; ++q) row[q * COLUMN_ITEMS + own_quad()] = sums[i * TILE_QUADS + q];
  }
}

KERNEL {
  local float4 ring[LARGER(STAGES * STAGE_CHUNKS, BAND_QUADS)] __attribute__((aligned(128)));
  Origin origins[PIXEL_COPIES];
  find_origins(ARGS, origins);
  float4 held[PIXEL_COPIES + WEIGHT_COPIES];
  UNROLL for (int i = 0; i < STAGES - 1; ++i) {
    request_stage(ARGS, origins, begin_quad(ARGS) + i * STAGE, ring + i * STAGE_CHUNKS, held);
    deliver_stage(ring + i * STAGE_CHUNKS, held);
  }
  prefetch_upcoming(ARGS);

  float4 sums[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) sums[j] = 0;
  int vacant = STAGES - 1;
  UNROLL_BY(1) for (int first = begin_quad(ARGS); first < end_quad(ARGS); first += STAGE) {
    await_stage();
    local float4* filled = ring + vacant * STAGE_CHUNKS;
    request_stage(ARGS, origins, first + (STAGES - 1) * STAGE, filled, held);
    vacant = next_stage(vacant);
    multiply_stage(sums, ring + vacant * STAGE_CHUNKS);
    deliver_stage(filled, held);
  }
  AWAIT_COPIES(0);
  finish_bands(ARGS, sums, ring);
}
