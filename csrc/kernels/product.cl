// How the kernels for convolution and matrix multiplication find their pixels. A row of the product
// becomes a pixel: the offset of its image, and the corner of its window. A tap of that window then
// becomes an offset, or OUTSIDE.

#define OUTSIDE INT_MIN

#if WINDOWED
#define TAPS (WINDOW_HEIGHT * WINDOW_WIDTH)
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
#define UNSPREAD(position, d) ((position) >= 0 && MOD(position, d) == 0 ? DIV(position, d) : -1)
#define FIND_TAP(pixel, tap) \
  OFFSET_OF(pixel, UNSPREAD(TAP_Y(pixel, tap), Y_SPREAD), UNSPREAD(TAP_X(pixel, tap), X_SPREAD))
#else
#define FIND_TAP(pixel, tap) OFFSET_OF(pixel, TAP_Y(pixel, tap), TAP_X(pixel, tap))
#endif
// Lanes past the last channel hold the padding value too, and must not be used unless it is finite.
#define TAP_QUAD(at, channel) ((at) != OUTSIDE ? in_quad(at, channel) : (float4)PAD_VALUE)
#else
#define TAPS 1
#define FIND_PIXEL(pixel, batch, row) pixel.s0 = in_batch(batch) + in_row(min(row, ROWS - 1))
#define FIND_TAP(pixel, tap) pixel.s0
#define TAP_QUAD(at, channel) in_quad(at, channel)
#endif
