// Each item accumulates its tile in registers, straight from global memory. This is the portable
// kernel, and the one for devices without fast local memory.

#include "product.cl"

#define OWN_QUADS (TILE_ROWS * TILE_QUADS)
#include "finish_tile.cl"

INLINE int row_in_group(int item, int j) { return j / TILE_QUADS * ROW_ITEMS + item / COLUMN_ITEMS; }

INLINE int column_in_group(int item, int j) {
  return item % COLUMN_ITEMS * TILE_COLUMNS + j % TILE_QUADS * 4;
}

// Whether the depth is less than a quad, as in a first layer, and the size of its last, partial quad.
GIVEN int SHALLOW;
GIVEN int LAST_LANES;
GIVEN int STEPS_IN_FLIGHT;

// A row of the tile: as it is summed, and as floats.
GIVEN type Sums;
GIVEN type Floats;
GIVEN Floats converted(Sums sums);

// The arithmetic: multiply_floats.cl or multiply_integers.cl. Each defines
//   Sums first_sums(PARAMS)
//   void multiply_step(PARAMS, Sums sums[TILE_ROWS], const int at[TILE_ROWS], int tap, int channel,
//                      int lanes)           adds the products of `lanes` channels of those pixels
//   Floats floats_of(PARAMS, Sums sums)
GIVEN file arithmetic;

INLINE float4 quad_in(Floats row, int q) {
#if TILE_QUADS == 1
  return row;
#elif TILE_QUADS == 2
  return q == 0 ? row.lo : row.hi;
#else
  return q == 0 ? row.lo.lo : q == 1 ? row.lo.hi : q == 2 ? row.hi.lo : row.hi.hi;
#endif
}

KERNEL {
  local float4 planes[PLANE_QUADS];
  prefetch_upcoming(ARGS);

  Origin origins[TILE_ROWS];
  Sums sums[TILE_ROWS];
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    origins[i] = origin_of(ARGS, first_row() + row_in_group(own_item(), i * TILE_QUADS));
    sums[i] = first_sums(ARGS);
  }

  int at[TILE_ROWS];
#if SHALLOW
  // The taps are all that the planes can share out.
  UNROLL_BY(STEPS_IN_FLIGHT)
  for (int tap = first_tap(ARGS) + own_plane(); tap < end_tap(ARGS); tap += SPLIT) {
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) at[i] = tap_offset(ARGS, origins[i], tap);
    multiply_step(ARGS, sums, at, tap, 0, LAST_LANES);
  }
#else
  UNROLL_BY(1) for (int tap = first_tap(ARGS); tap < end_tap(ARGS); ++tap) {
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) at[i] = tap_offset(ARGS, origins[i], tap);
    int channel = 4 * own_plane();
    UNROLL_BY(STEPS_IN_FLIGHT) for (; channel < depth(ARGS) - LAST_LANES; channel += 4 * SPLIT) {
      multiply_step(ARGS, sums, at, tap, channel, 4);
    }
    if (LAST_LANES > 0 && channel < depth(ARGS)) {
      multiply_step(ARGS, sums, at, tap, channel, LAST_LANES);
    }
  }
#endif

  float4 quads[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) {
    quads[j] = quad_in(floats_of(ARGS, sums[j / TILE_QUADS]), j % TILE_QUADS);
  }
  finish_tile(ARGS, quads, planes);
}
