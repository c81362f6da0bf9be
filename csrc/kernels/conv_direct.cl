// Each item accumulates TILE_ROWS pixels by TILE_COLUMNS channels in registers, straight from global
// memory. This is the portable kernel, and the one for devices without fast local memory.

#define TILE_QUADS (TILE_COLUMNS / 4)
#define OWN_QUADS (TILE_ROWS * TILE_QUADS)
#define OWN_QUAD(j) QUAD_OF(sums[(j) / TILE_QUADS], (j) % TILE_QUADS)
#define ROW_OF(item, j) ((j) / TILE_QUADS * ROW_ITEMS + (item) / COLUMN_ITEMS)
#define COLUMN_OF(item, j) ((item) % COLUMN_ITEMS * TILE_COLUMNS + (j) % TILE_QUADS * 4)
#define Strip JOIN(float, TILE_COLUMNS)

#if TILE_COLUMNS == 4
#define QUAD_OF(strip, q) (strip)
#elif TILE_COLUMNS == 8
#define QUAD_OF(strip, q) ((q) == 0 ? (strip).lo : (strip).hi)
#else
#define QUAD_OF(strip, q) \
  ((q) == 0 ? (strip).lo.lo : (q) == 1 ? (strip).lo.hi : (q) == 2 ? (strip).hi.lo : (strip).hi.hi)
#endif

#define WEIGHT_INDEX(tap, c) (((tap) * DEPTH + (c)) * COLUMN_ITEMS)
#define TEXEL(tap, c, q) read_imagef(weights, (panel + WEIGHT_INDEX(tap, c)) * TILE_QUADS + q)
#if IMAGE && TILE_COLUMNS == 4
#define WEIGHT(tap, c) TEXEL(tap, c, 0)
#elif IMAGE && TILE_COLUMNS == 8
#define WEIGHT(tap, c) (Strip)(TEXEL(tap, c, 0), TEXEL(tap, c, 1))
#elif IMAGE
#define WEIGHT(tap, c) (Strip)(TEXEL(tap, c, 0), TEXEL(tap, c, 1), TEXEL(tap, c, 2), TEXEL(tap, c, 3))
#elif HALF_PRODUCTS
#define WEIGHT(tap, c) JOIN(as_half, TILE_COLUMNS)((weights + panel)[WEIGHT_INDEX(tap, c)])
#elif PACKED
#define WEIGHT(tap, c) WEIGHTS((weights + panel)[WEIGHT_INDEX(tap, c)])
#else
#define WEIGHT(tap, c) weights_quad(panel + weights_tap(tap) + (c) * DEPTH_STRIDE, safe_column)
#endif

#define ADD_LANES(sum, value, w, lanes)     \
  sum += value.s0 * w[0];                   \
  if (lanes > 1) sum += value.s1 * w[1];    \
  if (lanes > 2) sum += value.s2 * w[2];    \
  if (lanes > 3) sum += value.s3 * w[3]

#if HALF_PRODUCTS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
// Only the four products of one quad are added up in half precision.
#define Weight JOIN(half, TILE_COLUMNS)
#define MULTIPLY_ADD(sum, quad, w, lanes)     \
  const half4 value = convert_half4(quad);    \
  Weight products = 0;                        \
  ADD_LANES(products, value, w, lanes);       \
  sum += JOIN(convert_float, TILE_COLUMNS)(products)
#else
#define Weight Strip
#define MULTIPLY_ADD(sum, quad, w, lanes) \
  const float4 value = quad;              \
  ADD_LANES(sum, value, w, lanes)
#endif

// Adds the first `lanes` channels from c on.
#define ACCUMULATE(c, lanes)                                                          \
  {                                                                                   \
    Weight w[4];                                                                      \
    UNROLL for (int lane = 0; lane < lanes; ++lane) w[lane] = WEIGHT(tap, c + lane);  \
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) {                                      \
      MULTIPLY_ADD(sums[i], TAP_QUAD(at[i], c), w, lanes);                            \
    }                                                                                 \
  }

KERNEL {
  TAKE_TILE;
#if PACKED
  const int panel = panel_number * (TAPS * DEPTH * COLUMN_ITEMS) + item % COLUMN_ITEMS;
#else
  const int panel = weights_batch(batch);
  const int column = first_column + COLUMN_OF(item, 0);
  const int safe_column = column < CHANNELS ? column : 0;
#endif

  int3 pixels[TILE_ROWS];
  Strip sums[TILE_ROWS];
  UNROLL for (int i = 0; i < TILE_ROWS; ++i) {
    FIND_PIXEL(pixels[i], batch, first_row + ROW_OF(item, i * TILE_QUADS));
    sums[i] = 0;
  }

#if SHALLOW
  // With less than a quad of channels, as in a first layer, the taps are what can be shared out.
  _Pragma("unroll 3") for (int tap = FIRST_TAP + part; tap < END_TAP; tap += SPLIT) {
    int at[TILE_ROWS];
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) at[i] = FIND_TAP(pixels[i], tap);
    ACCUMULATE(0, LAST_LANES);
  }
#else
  _Pragma("unroll 1") for (int tap = FIRST_TAP; tap < END_TAP; ++tap) {
    int at[TILE_ROWS];
    UNROLL for (int i = 0; i < TILE_ROWS; ++i) at[i] = FIND_TAP(pixels[i], tap);
    int c = 4 * part;
    UNROLL_DEPTH for (; c < DEPTH - LAST_LANES; c += 4 * SPLIT) ACCUMULATE(c, 4);
    if (LAST_LANES > 0 && c < DEPTH) ACCUMULATE(c, LAST_LANES);
  }
#endif

  local float4 parts[SPLIT > 1 ? GROUP * OWN_QUADS : 1];
  FINISH_TILE(parts);
}
