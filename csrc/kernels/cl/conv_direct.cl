// Each item accumulates its tile in registers, straight from global memory. This is the portable
// kernel, and the one for devices without fast local memory.

#include "product.cl"
#include "rounding.cl"

#define OWN_QUADS (TILE_ROWS * TILE_QUADS)
#include "finish_tile.cl"

INLINE int row_in_group(uint item, int j) { return j / TILE_QUADS * ROW_ITEMS + item / COLUMN_ITEMS; }

INLINE int column_in_group(uint item, int j) {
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

// A step takes one quad of channels, and an item's next step starts this many channels on.
#define STEP (4 * SPLIT)

// Walks along the channels of a tap. For most tensors, padding then costs the loop nothing.
GIVEN type Cursor;
GIVEN Cursor cursor_at(PARAMS, int at);
GIVEN Cursor moved_on(Cursor cursor, int channels);
GIVEN Quad load_pixel(PARAMS, Cursor cursor, int channel);

// The arithmetic: multiply_floats.cl or multiply_integers.cl. Each defines
//   Weights                                             the place of the item's weights for a step
//   Weights weights_of(PARAMS, int tap, int channel)
//   Weights next_weights(PARAMS, Weights)
//   Sums first_sums(PARAMS)
//   void multiply_step(PARAMS, Sums sums[TILE_ROWS], const Cursor at[TILE_ROWS], Weights,
//                      int channel, int lanes,          adds the products of `lanes` channels
//                      uint* largest)                   see rounding.cl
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

INLINE Origin own_origin(PARAMS, int i) {
  return origin_of(ARGS, first_row() + row_in_group(own_item(), i * TILE_QUADS));
}

KERNEL {
  local float4 planes[PLANE_QUADS];
  prefetch_upcoming(ARGS);

  Sums sums[TILE_ROWS];
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) sums[i] = first_sums(ARGS);

  Cursor at[TILE_ROWS];
  uint largest = 0;
#if SHALLOW
  Origin origins[TILE_ROWS];
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) origins[i] = own_origin(ARGS, i);
  // The taps are all that the planes can share out.
  UNROLL_BY(STEPS_IN_FLIGHT)
  for (int tap = first_tap(ARGS) + own_plane(); tap < end_tap(ARGS); tap += SPLIT) {
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
      at[i] = cursor_at(ARGS, tap_offset(ARGS, origins[i], tap));
    }
    multiply_step(ARGS, sums, at, weights_of(ARGS, tap, 0), 0, LAST_LANES, &largest);
  }
#else
  UNROLL_BY(1) for (int tap = first_tap(ARGS); tap < end_tap(ARGS); ++tap) {
    int channel = 4 * own_plane();
    Weights weights = weights_of(ARGS, tap, channel);
    // A compiler with registers to spare will take the origins out of the loop.
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
      at[i] = moved_on(cursor_at(ARGS, tap_offset(ARGS, own_origin(ARGS, i), tap)), channel);
    }
    UNROLL_BY(STEPS_IN_FLIGHT) for (; channel < depth(ARGS) - LAST_LANES; channel += STEP) {
      multiply_step(ARGS, sums, at, weights, channel, 4, &largest);
      weights = next_weights(ARGS, weights);
      UNROLL for (int i = 0; i < TILE_ROWS; ++i) at[i] = moved_on(at[i], STEP);
    }
    if (LAST_LANES > 0 && channel < depth(ARGS)) {
      multiply_step(ARGS, sums, at, weights, channel, LAST_LANES, &largest);
    }
  }
#endif
  watch_pixels(ARGS, largest);

  float4 quads[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) {
    quads[j] = quad_in(floats_of(ARGS, sums[j / TILE_QUADS]), j % TILE_QUADS);
  }
  finish_tile(ARGS, quads, planes);
}
