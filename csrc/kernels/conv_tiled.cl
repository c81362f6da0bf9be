// Implicit GEMM. The group copies a stage of pixels and weights to local memory with coalesced
// loads, and fetches the next stage into registers while it multiplies.

#define TILE_QUADS (TILE_COLUMNS / 4)
#define OWN_QUADS (TILE_ROWS * TILE_QUADS)
#define OWN_QUAD(j) sums[j]
#define ROW_OF(item, j) ((j) / TILE_QUADS * ROW_ITEMS + (item) / COLUMN_ITEMS)
#define COLUMN_OF(item, j) (4 * ((j) % TILE_QUADS * COLUMN_ITEMS + (item) % COLUMN_ITEMS))

// A stage is STAGE quads deep. The spare quad in each row spreads the rows over the memory banks.
#define PITCH (STAGE + 1)
#define PIXEL_QUADS (GROUP_ROWS * PITCH)
#define WEIGHT_QUADS (STAGE * GROUP_COLUMNS)
#define PIXEL_LOADS ((GROUP_ROWS * STAGE + GROUP - 1) / GROUP)
#define WEIGHT_LOADS ((WEIGHT_QUADS + GROUP - 1) / GROUP)
#define LOADED_ROW(i) (id / STAGE + (i) * (GROUP / STAGE))
#define LOADS_ROW(i) (GROUP_ROWS * STAGE % GROUP == 0 || LOADED_ROW(i) < GROUP_ROWS)
#define LOADS_WEIGHT(i) (WEIGHT_QUADS % GROUP == 0 || id + (i) * GROUP < WEIGHT_QUADS)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

// Quads are numbered through all the taps.
#define FETCH(first)                                                                      \
  {                                                                                       \
    const int quad = (first) + id % STAGE;                                                \
    const int tap = TAPS > 1 ? DIV(quad, TAP_QUADS) : 0;                                  \
    UNROLL for (int i = 0; i < PIXEL_LOADS; ++i) {                                        \
      const int at = FIND_TAP(pixels[i], tap);                                            \
      next_pixels[i] = 0;                                                                 \
      if (LOADS_ROW(i) && quad < end) next_pixels[i] = TAP_QUAD(at, 4 * (quad - tap * TAP_QUADS)); \
    }                                                                                     \
    UNROLL for (int i = 0; i < WEIGHT_LOADS; ++i) {                                       \
      const int index = (first) * GROUP_COLUMNS + id + i * GROUP;                         \
      next_weights[i] = 0;                                                                \
      if (LOADS_WEIGHT(i) && index < end * GROUP_COLUMNS) next_weights[i] = WEIGHTS(panel[index]); \
    }                                                                                     \
  }

KERNEL {
  local float4 staged[LARGER(PIXEL_QUADS + WEIGHT_QUADS, SPLIT > 1 ? GROUP * OWN_QUADS : 0)];
  TAKE_TILE;
  global const PACKED_TYPE* panel = weights + panel_number * (TAPS * TAP_QUADS * GROUP_COLUMNS);
  const int end = END_TAP * TAP_QUADS;

  int3 pixels[PIXEL_LOADS];
  UNROLL for (int i = 0; i < PIXEL_LOADS; ++i) FIND_PIXEL(pixels[i], batch, first_row + LOADED_ROW(i));
  float4 sums[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) sums[j] = 0;

  float4 next_pixels[PIXEL_LOADS];
  float4 next_weights[WEIGHT_LOADS];
  FETCH(FIRST_TAP * TAP_QUADS);
  _Pragma("unroll 1") for (int first = FIRST_TAP * TAP_QUADS; first < end; first += STAGE) {
    UNROLL for (int i = 0; i < PIXEL_LOADS; ++i) {
      if (LOADS_ROW(i)) staged[LOADED_ROW(i) * PITCH + id % STAGE] = next_pixels[i];
    }
    UNROLL for (int i = 0; i < WEIGHT_LOADS; ++i) {
      if (LOADS_WEIGHT(i)) staged[PIXEL_QUADS + id + i * GROUP] = next_weights[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (first + STAGE < end) FETCH(first + STAGE);

    UNROLL for (int step = 0; step < STAGE / SPLIT; ++step) {
      const int quad = step * SPLIT + part;
      float4 values[TILE_ROWS];
      UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
        values[i] = staged[ROW_OF(item, i * TILE_QUADS) * PITCH + quad];
      }
      UNROLL for (int q = 0; q < TILE_QUADS; ++q) {
        local const float4* w = staged + PIXEL_QUADS + quad * GROUP_COLUMNS + COLUMN_OF(item, q) / 4;
        const float4 w0 = w[0], w1 = w[GROUP_COLUMNS / 4];
        const float4 w2 = w[2 * GROUP_COLUMNS / 4], w3 = w[3 * GROUP_COLUMNS / 4];
        UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
          ADD_PRODUCT(sums[i * TILE_QUADS + q], values[i], w0, w1, w2, w3);
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  FINISH_TILE(staged);
}
