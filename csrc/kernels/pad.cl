// Surrounds the input with a value. ROW_INSIDE and ROW_OFFSET cover all axes but the last.
KERNEL {
  TAKE_ROW_AND_CHANNEL;
  float4 result = PAD_VALUE;
  const int first = channel - CHANNELS_BEFORE;
  if (ROW_INSIDE(row)) {
    const int at = ROW_OFFSET(row);
#if WHOLE_QUADS
    if (INSIDE(first, IN_CHANNELS)) result = in_quad(at, first);
#else
    if (INSIDE(first, IN_CHANNELS)) result.s0 = in_at(at + first * CHANNEL_STRIDE);
    if (INSIDE(first + 1, IN_CHANNELS)) result.s1 = in_at(at + (first + 1) * CHANNEL_STRIDE);
    if (INSIDE(first + 2, IN_CHANNELS)) result.s2 = in_at(at + (first + 2) * CHANNEL_STRIDE);
    if (INSIDE(first + 3, IN_CHANNELS)) result.s3 = in_at(at + (first + 3) * CHANNEL_STRIDE);
#endif
  }
  EMIT(result, row, channel);
}
