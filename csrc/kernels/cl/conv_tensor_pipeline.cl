// Implicit GEMM on NVIDIA's tensor cores, for pixels that lie in memory as halves. The sums are
// floats. Each warp takes a tile.
//
// The weights are mma's left operand, so a tile is blocks of 8 rows by 16 columns.

#include "product.cl"

#define ROW_BLOCKS (TILE_ROWS / 8)
#define COLUMN_BLOCKS (TILE_COLUMNS / 16)
#define OWN_QUADS (ROW_BLOCKS * COLUMN_BLOCKS)
#include "finish_bands.cl"

#define CHUNK_QUADS 2
#include "pipeline.cl"

// A step is eight quads deep. The planes take a stage's steps in turn.
#define STEPS (STAGE / 8)
#define OWN_STEPS (STEPS / SPLIT)
// A block of columns has two fragments for each step: a chunk for each lane.
#define STEP_CHUNKS 64
#define OWN_FRAGMENTS (OWN_STEPS * COLUMN_BLOCKS * 2)

// Packed as [batches, blocks of columns, steps, STEP_CHUNKS].
GIVEN type Weights;
GIVEN Weights weights_at(PARAMS, int index);
GIVEN uint4 load_weights(PARAMS, Weights from, int further);
// Whether the weights go straight to registers, one stage ahead. A stage can then be deeper.
GIVEN int BYPASS;
#define WEIGHT_CHUNKS (BYPASS ? 0 : GROUP_COLUMNS / 16 * STEPS * STEP_CHUNKS)
#define STAGE_CHUNKS (PIXEL_CHUNKS + WEIGHT_CHUNKS)

INLINE uint own_lane(void) { return (uint)get_local_id(0) % 32; }
// A warp's blocks of rows are ROW_ITEMS apart.
INLINE uint top_of_block(int i) { return 8 * (i * ROW_ITEMS + own_item() / 32 / COLUMN_ITEMS); }
INLINE uint left_of_tile(void) { return own_item() / 32 % COLUMN_ITEMS * TILE_COLUMNS; }
// Where a warp's fragment j lies in a stage.
INLINE uint block_of(int j) { return left_of_tile() / 16 + j / 2 % COLUMN_BLOCKS; }
INLINE uint step_of(int j) { return j / 2 / COLUMN_BLOCKS * SPLIT + own_plane(); }

// Spare blocks and steps repeat the last one. Their results are dropped, or their pixels are zero.
INLINE Weights chunk_at(PARAMS, uint block, int step, uint chunk) {
  const int blocks = (uint)(channel_count(ARGS) + 15) / 16;
  const int steps = (uint)(TAPS * quads_per_tap(ARGS).value + 7) / 8;
  const int panel = own_batch() * blocks + min((int)((uint)first_column() / 16 + block), blocks - 1);
  return weights_at(ARGS, panel * steps * STEP_CHUNKS + chunk) + (uint)min(step, steps - 1) * STEP_CHUNKS;
}

INLINE void load_fragments(PARAMS, uint first, uint4 weights[OWN_FRAGMENTS]) {
  UNROLL for (int j = 0; j < OWN_FRAGMENTS; ++j) {
    const Weights from = chunk_at(ARGS, block_of(j), first / 8 + step_of(j), own_lane());
    weights[j] = load_weights(ARGS, from, j % 2 * 32);
  }
}

INLINE void read_fragments(local const uint4* stage, uint4 weights[OWN_FRAGMENTS]) {
  UNROLL for (int j = 0; j < OWN_FRAGMENTS; ++j) {
    weights[j] = stage[PIXEL_CHUNKS + (block_of(j) * STEPS + step_of(j)) * STEP_CHUNKS + j % 2 * 32 + own_lane()];
  }
}

INLINE void request_stage(PARAMS, const Origin origins[PIXEL_COPIES], int first, local uint4* stage) {
  UNROLL for (int i = 0; i < COPIES_FOR(WEIGHT_CHUNKS); ++i) {
    const uint run = copied_chunk(i) / STEP_CHUNKS;
    const Weights from = chunk_at(ARGS, run / STEPS, (uint)first / 8 + run % STEPS, copied_chunk(i) % STEP_CHUNKS);
    if (copies(i, WEIGHT_CHUNKS)) start_copy(stage + PIXEL_CHUNKS + copied_chunk(i), from, first >= end_quad(ARGS));
  }
  copy_pixels(ARGS, origins, first, stage);
  end_copy_batch();
}

INLINE void multiply_stage(float4 sums[OWN_QUADS], local const uint4* stage,
                           const uint4 weights[OWN_FRAGMENTS]) {
  UNROLL for (int step = 0; step < OWN_STEPS; ++step) {
    const uint chunk = 4 * (step * SPLIT + own_plane()) + own_lane() / 8;
    UNROLL for (int i = 0; i < ROW_BLOCKS; ++i) {
      const uint4 pixels = load_matrices(stage + top_of_block(i) * ROW_CHUNKS + pixel_chunk(own_lane() % 8, chunk));
      UNROLL for (int j = 0; j < COLUMN_BLOCKS; ++j) {
        const int at = i * COLUMN_BLOCKS + j, fragment = 2 * (step * COLUMN_BLOCKS + j);
        sums[at] = mma(mma(sums[at], weights[fragment], pixels.lo), weights[fragment + 1], pixels.hi);
      }
    }
  }
}

INLINE void put_band(const float4 sums[OWN_QUADS], local float4* planes) {
  UNROLL for (int i = 0; i < BAND_ROWS / ROW_ITEMS / 8; ++i) {
    const uint row = top_of_block(i) + own_lane() % 4 * 2;
    local float* upper = (local float*)(planes + band_row(row)) + left_of_tile() + own_lane() / 4;
    local float* lower = upper + 4 * BAND_PITCH;
    UNROLL for (int j = 0; j < COLUMN_BLOCKS; ++j) {
      const float4 block = sums[i * COLUMN_BLOCKS + j];
      upper[16 * j] = block.s0;
      lower[16 * j] = block.s1;
      upper[16 * j + 8] = block.s2;
      lower[16 * j + 8] = block.s3;
    }
  }
}

KERNEL {
  local float4 memory[LARGER(STAGES * STAGE_CHUNKS, BAND_QUADS)] __attribute__((aligned(128)));
  local uint4* ring = (local uint4*)memory;
  const int begin = begin_quad(ARGS) & -8;
  uint4 next[OWN_FRAGMENTS];
  if (BYPASS) load_fragments(ARGS, begin, next);
  Origin origins[PIXEL_COPIES];
  find_origins(ARGS, origins);
  UNROLL for (int i = 0; i < STAGES - 1; ++i) request_stage(ARGS, origins, begin + i * STAGE, ring + i * STAGE_CHUNKS);
  prefetch_upcoming(ARGS);

  float4 sums[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) sums[j] = 0;
  int vacant = STAGES - 1;
  UNROLL_BY(1) for (int first = begin; first < end_quad(ARGS); first += STAGE) {
    uint4 weights[OWN_FRAGMENTS];
    if (BYPASS) {
      UNROLL for (int j = 0; j < OWN_FRAGMENTS; ++j) weights[j] = next[j];
      if (first + STAGE < end_quad(ARGS)) load_fragments(ARGS, first + STAGE, next);
    }
    await_stage();
    request_stage(ARGS, origins, first + (STAGES - 1) * STAGE, ring + vacant * STAGE_CHUNKS);
    vacant = next_stage(vacant);
    if (!BYPASS) read_fragments(ring + vacant * STAGE_CHUNKS, weights);
    multiply_stage(sums, ring + vacant * STAGE_CHUNKS, weights);
  }
  AWAIT_COPIES(0);
  finish_bands(ARGS, sums, memory);
}
