// What the kernels for convolution and matrix multiplication share.

// While it computes, a kernel can bring a later one's weights into the L2 cache.
#if PREFETCHES
#define PREFETCH_UPCOMING                                                                    \
  for (int line = get_group_id(1) * get_global_size(0) + get_global_id(0);                   \
       line < upcoming_bytes / 128; line += get_global_size(0) * get_num_groups(1)) {        \
    __asm__ __volatile__("prefetch.global.L2 [%0];" : : "l"((ulong)upcoming + line * 128));  \
  }
#else
#define PREFETCH_UPCOMING
#endif

// A group computes GROUP_ROWS by GROUP_COLUMNS results. It is SPLIT planes of items, which share out
// the depth: that keeps a GPU busy on layers with few pixels.
#define PLANE (GROUP / SPLIT)
#define TAKE_TILE                                          \
  PREFETCH_UPCOMING                                        \
  const int id = get_local_id(0);                          \
  const int item = (uint)id % PLANE;                       \
  const int part = (uint)id / PLANE;                       \
  const int batch = get_group_id(2);                       \
  const int first_row = get_group_id(0) * GROUP_ROWS;      \
  const int first_column = get_group_id(1) * GROUP_COLUMNS; \
  const int panel_number = batch * get_num_groups(1) + get_group_id(1)

// A quad of pixel values times four lines of weights. Written so that each term is one fma.
#define ADD_PRODUCT(sum, value, w0, w1, w2, w3) \
  sum += value.s0 * w0, sum += value.s1 * w1, sum += value.s2 * w2, sum += value.s3 * w3

// Adds up the planes and stores the tile. An item holds OWN_QUADS quads: number j is OWN_QUAD(j), at
// ROW_OF(item, j) and COLUMN_OF(item, j) in the tile. `parts` has room for those of every item.
#define EMIT_IN_TILE(quad, item, j)                                  \
  {                                                                  \
    const int r = first_row + ROW_OF(item, j);                       \
    const int c = first_column + COLUMN_OF(item, j);                 \
    if (r < ROWS && c < CHANNELS) EMIT(quad, batch * ROWS + r, c);   \
  }
#if SPLIT == 1
#define FINISH_TILE(parts) UNROLL for (int j = 0; j < OWN_QUADS; ++j) EMIT_IN_TILE(OWN_QUAD(j), item, j)
#else
#define FINISH_TILE(parts)                                                           \
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) {                                       \
    parts[(part * OWN_QUADS + j) * PLANE + item] = OWN_QUAD(j);                      \
  }                                                                                  \
  barrier(CLK_LOCAL_MEM_FENCE);                                                      \
  for (uint slot = id; slot < OWN_QUADS * PLANE; slot += GROUP) {                    \
    float4 sum = 0;                                                                  \
    UNROLL for (int p = 0; p < SPLIT; ++p) sum += parts[p * OWN_QUADS * PLANE + slot]; \
    EMIT_IN_TILE(sum, slot % PLANE, slot / PLANE);                                   \
  }
#endif

// A row of the product becomes a pixel: the offset of its image, and the corner of its window. A tap
// of that window then becomes an offset, or OUTSIDE.
#define OUTSIDE INT_MIN

#if WINDOWED
#define TAPS (WINDOW_HEIGHT * WINDOW_WIDTH)
#define FIRST_TAP (first_column < POINTWISE_COLUMNS ? TAPS / 2 : 0)
#define END_TAP (first_column < POINTWISE_COLUMNS ? TAPS / 2 + 1 : TAPS)
#define FIND_PIXEL(pixel, batch, row)                                          \
  {                                                                            \
    const int clamped = min(row, ROWS - 1);                                    \
    TAKE_PIXEL(clamped, image, y, x);                                          \
    pixel = (int3)(in_batch(batch) + image * IMAGE_STRIDE, y * Y_STEP - TOP, x * X_STEP - LEFT); \
  }
#define TAP_Y(pixel, tap) (pixel.s1 + (tap) / WINDOW_WIDTH * Y_DILATION)
#define TAP_X(pixel, tap) (pixel.s2 + (tap) % WINDOW_WIDTH * X_DILATION)
#define OFFSET_OF(pixel, y, x) \
  (INSIDE(y, IN_HEIGHT) & INSIDE(x, IN_WIDTH) ? pixel.s0 + (y) * Y_STRIDE + (x) * X_STRIDE : OUTSIDE)
#if SPREAD
#define UNSPREAD(position, axis)                                                     \
  ((position) >= 0 && DIV(position, axis##_SPREAD) * axis##_SPREAD == (position)     \
       ? DIV(position, axis##_SPREAD)                                                \
       : -1)
#define FIND_TAP(pixel, tap) \
  OFFSET_OF(pixel, UNSPREAD(TAP_Y(pixel, tap), Y), UNSPREAD(TAP_X(pixel, tap), X))
#else
#define FIND_TAP(pixel, tap) OFFSET_OF(pixel, TAP_Y(pixel, tap), TAP_X(pixel, tap))
#endif
// Lanes past the last channel hold the padding value too, and must not be used unless it is finite.
#define TAP_QUAD(at, channel) ((at) != OUTSIDE ? in_quad(at, channel) : (float4)PAD_VALUE)
#else
#define TAPS 1
#define FIRST_TAP 0
#define END_TAP 1
#define FIND_TAP(pixel, tap) pixel.s0
#endif

#if FED
// The pixels are a feeder's results, computed on the spot. Their rows stand in for offsets.
static inline float4 JOIN(KERNEL_NAME, _feed)(PARAMETERS, int row, int channel) {
#if FEED_WINDOWED
  TAKE_PIXEL(row, image, y, x);
  float4 sum = FEED_START;
  UNROLL for (int tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; ++tap) {
    const int iy = y * Y_STEP + tap / WINDOW_WIDTH * Y_DILATION - TOP;
    const int ix = x * X_STEP + tap % WINDOW_WIDTH * X_DILATION - LEFT;
    const int at = image * IMAGE_STRIDE + iy * Y_STRIDE + ix * X_STRIDE;
    const bool inside = INSIDE(iy, IN_HEIGHT) & INSIDE(ix, IN_WIDTH);
    const float4 value = inside ? in_quad(at, channel) : (float4)PAD_VALUE;
    sum = FEED(sum, value, tap);
  }
#endif
  FEEDER_TAIL(sum, row, channel);
}
#define FIND_PIXEL(pixel, batch, row) pixel.s0 = min(row, ROWS - 1)
#define TAP_QUAD(at, channel) JOIN(KERNEL_NAME, _feed)(ARGUMENTS, at, channel)
#elif !WINDOWED
#define FIND_PIXEL(pixel, batch, row) pixel.s0 = in_batch(batch) + in_row(min(row, ROWS - 1))
#define TAP_QUAD(at, channel) in_quad(at, channel)
#endif
