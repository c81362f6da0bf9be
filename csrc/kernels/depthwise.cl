// Each item computes COLUMNS neighbouring pixels, whose windows share most of their loads.
KERNEL {
  TAKE_ROW_AND_CHANNEL;
  const int line = DIV(row, STRIPS);
  const int x = (row - line * STRIPS) * COLUMNS;
  const int image = DIV(line, OUT_HEIGHT);
  const int y = line - image * OUT_HEIGHT;

  float4 sums[COLUMNS];
  UNROLL for (int i = 0; i < COLUMNS; ++i) sums[i] = 0;
  UNROLL_WINDOW for (int ky = 0; ky < WINDOW_HEIGHT; ++ky) {
    const int iy = y * Y_STEP + ky * Y_DILATION - TOP;
    const int at = image * IMAGE_STRIDE + clamp(iy, 0, IN_HEIGHT - 1) * Y_STRIDE;
    UNROLL_WINDOW for (int kx = 0; kx < WINDOW_WIDTH; ++kx) {
      const float4 weight = filter_quad(filter_row(ky * WINDOW_WIDTH + kx), channel);
      UNROLL for (int i = 0; i < COLUMNS; ++i) {
        const int ix = x * X_STEP - LEFT + (i * X_STEP + kx * X_DILATION);
        // Loading regardless lets the compiler merge the loads that windows share.
        const float4 value = in_quad(at + clamp(ix, 0, IN_WIDTH - 1) * X_STRIDE, channel);
        const bool inside = INSIDE(iy, IN_HEIGHT) & INSIDE(ix, IN_WIDTH);
        sums[i] += (inside ? value : (float4)PAD_VALUE) * weight;
      }
    }
  }
  UNROLL for (int i = 0; i < COLUMNS; ++i) {
    if (x + i < OUT_WIDTH) EMIT(sums[i], line * OUT_WIDTH + x + i, channel);
  }
}
