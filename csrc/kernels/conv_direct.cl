// Each item accumulates a tile of TILE_ROWS pixels by TILE_COLUMNS channels in registers, straight
// from global memory. A group is COLUMN_ITEMS by ROW_ITEMS by SPLIT items; with SPLIT above 1, the
// items of one tile share out its depth, which keeps a GPU busy on layers with few pixels.

#define TILE_QUADS (TILE_COLUMNS / 4)
#define PLANE (COLUMN_ITEMS * ROW_ITEMS)
#define Strip JOIN(float, TILE_COLUMNS)

#if TILE_COLUMNS == 4
#define QUAD_OF(strip, q) (strip)
#elif TILE_COLUMNS == 8
#define QUAD_OF(strip, q) ((q) == 0 ? (strip).lo : (strip).hi)
#else
#define QUAD_OF(strip, q) \
  ((q) == 0 ? (strip).lo.lo : (q) == 1 ? (strip).lo.hi : (q) == 2 ? (strip).hi.lo : (strip).hi.hi)
#endif

#if PACKED
#define WEIGHT(tap, c) WEIGHTS(panel[((tap) * DEPTH + (c)) * COLUMN_ITEMS])
#else
#define WEIGHT(tap, c) weights_quad(panel + weights_tap(tap) + (c) * DEPTH_STRIDE, safe_column)
#endif

// Adds the first `lanes` channels from c on.
#define ACCUMULATE(c, lanes)                                                     \
  {                                                                              \
    Strip w[4];                                                                  \
    UNROLL for (int lane = 0; lane < lanes; ++lane) w[lane] = WEIGHT(tap, c + lane); \
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) {                                 \
      const float4 value = TAP_QUAD(at[i], c);                                   \
      sums[i] += value.s0 * w[0];                                                \
      if (lanes > 1) sums[i] += value.s1 * w[1];                                 \
      if (lanes > 2) sums[i] += value.s2 * w[2];                                 \
      if (lanes > 3) sums[i] += value.s3 * w[3];                                 \
    }                                                                            \
  }

KERNEL {
  const int id = get_local_id(0);
  const int batch = get_group_id(2);
  const int first_row = get_group_id(0) * (ROW_ITEMS * TILE_ROWS);
  const int first_column = get_group_id(1) * (COLUMN_ITEMS * TILE_COLUMNS);
  const int row = first_row + id % PLANE / COLUMN_ITEMS;
  const int column = first_column + id % COLUMN_ITEMS * TILE_COLUMNS;
  const int part = id / PLANE;

#if PACKED
  global const PACKED_TYPE* panel =
      weights + (batch * (int)get_num_groups(1) + (int)get_group_id(1)) * (TAPS * DEPTH * COLUMN_ITEMS) +
      id % COLUMN_ITEMS;
#else
  const int panel = weights_batch(batch);
  const int safe_column = column < CHANNELS ? column : 0;
#endif

  int3 pixels[TILE_ROWS];
  Strip sums[TILE_ROWS];
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    FIND_PIXEL(pixels[i], batch, row + i * ROW_ITEMS);
    sums[i] = 0;
  }

#if SHALLOW
  // With less than a quad of channels, as in a first layer, the taps are what can be shared out.
  _Pragma("unroll 3") for (int tap = part; tap < TAPS; tap += SPLIT) {
    int at[TILE_ROWS];
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) at[i] = FIND_TAP(pixels[i], tap);
    ACCUMULATE(0, LAST_LANES);
  }
#else
  _Pragma("unroll 1") for (int tap = 0; tap < TAPS; ++tap) {
    int at[TILE_ROWS];
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) at[i] = FIND_TAP(pixels[i], tap);
    int c = 4 * part;
    UNROLL_DEPTH for (; c < DEPTH - LAST_LANES; c += 4 * SPLIT) ACCUMULATE(c, 4);
    if (LAST_LANES > 0 && c < DEPTH) ACCUMULATE(c, LAST_LANES);
  }
#endif

#if SPLIT == 1
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    UNROLL for (int q = 0; q < TILE_QUADS; ++q) {
      if (row + i * ROW_ITEMS < ROWS && column + 4 * q < CHANNELS) {
        EMIT(QUAD_OF(sums[i], q), batch * ROWS + row + i * ROW_ITEMS, column + 4 * q);
      }
    }
  }
#else
  local float4 parts[SPLIT][TILE_ROWS * TILE_QUADS * PLANE];
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    UNROLL for (int q = 0; q < TILE_QUADS; ++q) {
      parts[part][(i * TILE_QUADS + q) * PLANE + id % PLANE] = QUAD_OF(sums[i], q);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint slot = id; slot < TILE_ROWS * TILE_QUADS * PLANE; slot += GROUP) {
    float4 sum = 0;
    UNROLL for (int p = 0; p < SPLIT; ++p) sum += parts[p][slot];
    const int r = first_row + slot / (PLANE * TILE_QUADS) * ROW_ITEMS + slot % PLANE / COLUMN_ITEMS;
    const int c = first_column + slot % COLUMN_ITEMS * TILE_COLUMNS + slot / PLANE % TILE_QUADS * 4;
    if (r < ROWS && c < CHANNELS) EMIT(sum, batch * ROWS + r, c);
  }
#endif
}
