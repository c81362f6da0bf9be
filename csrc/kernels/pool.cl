KERNEL {
  TAKE_ROW_AND_CHANNEL;
  TAKE_PIXEL(row, image, y, x);
  float4 result = MAXIMUM ? -INFINITY : 0.0f;
  int count = 0;
  for (int ky = 0; ky < WINDOW_HEIGHT; ++ky) {
    const int iy = y * Y_STEP + ky * Y_DILATION - TOP;
    for (int kx = 0; kx < WINDOW_WIDTH; ++kx) {
      const int ix = x * X_STEP + kx * X_DILATION - LEFT;
      const bool inside = INSIDE(iy, IN_HEIGHT) & INSIDE(ix, IN_WIDTH);
      // Loading regardless lets all the window's loads be in flight at once.
      const float4 value =
          in_quad(inside ? image * IMAGE_STRIDE + iy * Y_STRIDE + ix * X_STRIDE : 0, channel);
      if (inside) result = MAXIMUM ? max_or_nan(result, value) : result + value;
      count += COUNT_PADDING ? iy < PADDED_BOTTOM && ix < PADDED_RIGHT : inside;
    }
  }
  EMIT(MAXIMUM ? result : result / (float)count, row, channel);
}
