// NVIDIA's tensor cores: half products, float sums. Each warp of 32 items takes a tile, and its
// operands go straight from global memory to registers.
//
// mma.m16n8k16 wants, from lane 4g + t, four depths of rows g and g + 8 and of column g, and gives it
// columns 2t and 2t + 1 of those rows. Which depths and columns these stand for is our choice: a lane
// takes eight adjacent depths for two instructions, and two instructions give it one quad.

#include "product.cl"
#include "rounding.cl"
#include "ptx.cl"

#define OWN_ROWS (TILE_ROWS / 8)
#define COLUMN_BLOCKS (TILE_COLUMNS / 16)
#define OWN_QUADS (OWN_ROWS * COLUMN_BLOCKS)
#include "finish_tile.cl"

INLINE int row_in_group(uint item, int j) {
  return item / 32 / COLUMN_ITEMS * TILE_ROWS + j / COLUMN_BLOCKS * 8 + item % 32 / 4;
}

INLINE int column_in_group(uint item, int j) {
  return item / 32 % COLUMN_ITEMS * TILE_COLUMNS + j % COLUMN_BLOCKS * 16 + item % 4 * 4;
}

// A step is eight quads deep, and quads are numbered through all the taps. The loads of AHEAD steps
// are in flight before the first is used.
GIVEN int AHEAD;
GIVEN Divisor quads_per_tap(PARAMS);
// Packed as [warps' panels, steps, 2 * COLUMN_BLOCKS, 32 lanes] vectors of eight halves.
GIVEN type Weights;
GIVEN Weights weights_at(PARAMS, int index);
GIVEN uint4 load_weights(PARAMS, Weights from, int further);
// Whether the pixels lie in memory as such vectors too.
GIVEN int WIDE_LOADS;
GIVEN uint4 load_eight(PARAMS, int at, int channel);

// Quads outside [begin, end) read as zero.
INLINE void load_pixels(PARAMS, const Origin origins[OWN_ROWS], int step, int begin, int end,
                        uint4 pixels[OWN_ROWS], uint* largest) {
  const Divisor tap_quads = quads_per_tap(ARGS);
  UNROLL for (int side = 0; side < (WIDE_LOADS ? 1 : 2); ++side) {
    const int slice = 8 * step + own_item() % 4 * 2 + side;
    const int tap = TAPS > 1 ? divide(slice, tap_quads) : 0;
    const int channel = 4 * (slice - tap * tap_quads.value);
    const bool needed = slice >= begin && slice < end;
    UNROLL for (int i = 0; i < OWN_ROWS; ++i) {
      const int at = tap_offset(ARGS, origins[i], tap);
#if WIDE_LOADS
      pixels[i] = 0;
      if (needed && at != OUTSIDE) pixels[i] = load_eight(ARGS, at, channel);
#else
      const float4 floats = needed ? load_tap(ARGS, at, channel) : (float4)0;
      note_size(floats, largest);
      const uint2 halves = as_uint2(narrow4(floats));
      if (side == 0) pixels[i].lo = halves;
      if (side == 1) pixels[i].hi = halves;
#endif
    }
  }
}

INLINE void load_fragments(PARAMS, int step, bool needed, uint4 weights[2 * COLUMN_BLOCKS]) {
  const int steps = (TAPS * quads_per_tap(ARGS).value + 7) / 8;
  const int warp = own_panel() * COLUMN_ITEMS + own_item() / 32 % COLUMN_ITEMS;
  const Weights panel = weights_at(ARGS, warp * steps * (COLUMN_BLOCKS * 64) + own_item() % 32);
  UNROLL for (int j = 0; j < 2 * COLUMN_BLOCKS; ++j) {
    weights[j] = 0;
    if (needed) weights[j] = load_weights(ARGS, panel, (step * 2 * COLUMN_BLOCKS + j) * 32);
  }
}

INLINE void multiply_step(float4 sums[OWN_QUADS], const uint4 pixels[OWN_ROWS],
                          const uint4 weights[2 * COLUMN_BLOCKS]) {
  UNROLL for (int i = 0; i < OWN_ROWS; i += 2) {
    const uint4 shallow = (uint4)(pixels[i].x, pixels[i + 1].x, pixels[i].y, pixels[i + 1].y);
    const uint4 deep = (uint4)(pixels[i].z, pixels[i + 1].z, pixels[i].w, pixels[i + 1].w);
    UNROLL for (int j = 0; j < COLUMN_BLOCKS; ++j) {
      const int upper = i * COLUMN_BLOCKS + j, lower = upper + COLUMN_BLOCKS;
      float4 left = (float4)(sums[upper].lo, sums[lower].lo);
      float4 right = (float4)(sums[upper].hi, sums[lower].hi);
      left = mma(left, shallow, weights[2 * j].lo);
      right = mma(right, shallow, weights[2 * j + 1].lo);
      left = mma(left, deep, weights[2 * j].hi);
      right = mma(right, deep, weights[2 * j + 1].hi);
      sums[upper] = (float4)(left.lo, right.lo);
      sums[lower] = (float4)(left.hi, right.hi);
    }
  }
}

KERNEL {
  local float4 planes[PLANE_QUADS];
  prefetch_upcoming(ARGS);
  const int begin = first_tap(ARGS) * quads_per_tap(ARGS).value;
  const int end = end_tap(ARGS) * quads_per_tap(ARGS).value;

  Origin origins[OWN_ROWS];
  UNROLL for (int i = 0; i < OWN_ROWS; ++i) {
    origins[i] = origin_of(ARGS, first_row() + row_in_group(own_item(), i * COLUMN_BLOCKS));
  }
  float4 sums[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) sums[j] = 0;
  uint largest = 0;

  UNROLL_BY(1) for (int first = begin / 8 + own_plane(); 8 * first < end; first += AHEAD * SPLIT) {
    uint4 pixels[AHEAD][OWN_ROWS];
    uint4 weights[AHEAD][2 * COLUMN_BLOCKS];
    UNROLL for (int s = 0; s < AHEAD; ++s) {
      const int step = first + s * SPLIT;
      load_fragments(ARGS, step, s == 0 || 8 * step < end, weights[s]);
      load_pixels(ARGS, origins, step, begin, end, pixels[s], &largest);
    }
    UNROLL for (int s = 0; s < AHEAD; ++s) multiply_step(sums, pixels[s], weights[s]);
  }
  watch_pixels(ARGS, largest);
  finish_tile(ARGS, sums, planes);
}
