KERNEL {
  TAKE_ROW_AND_CHANNEL;
  TAKE_PIXEL(row, image, y, x);
  float4 sum = 0;
  for (int i = y * ROW_TAPS; i < (y + 1) * ROW_TAPS; ++i) {
    const int at = image * IMAGE_STRIDE + rows_at(i) * Y_STRIDE;
    float4 across = 0;
    for (int j = x * COLUMN_TAPS; j < (x + 1) * COLUMN_TAPS; ++j) {
      across += in_quad(at + columns_at(j) * X_STRIDE, channel) * column_weights_at(j);
    }
    sum += across * row_weights_at(i);
  }
  EMIT(sum, row, channel);
}
