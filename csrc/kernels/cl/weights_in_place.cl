// For multiply_floats.cl: weights that are known only at run time, read where they lie.

GIVEN int weights_batch_offset(PARAMS, int batch);
GIVEN int weights_tap_offset(PARAMS, int tap);
GIVEN int weights_depth_stride(PARAMS);
GIVEN Line load_weights(PARAMS, int at, int channel);

INLINE Line load_line(PARAMS, int tap, int channel, int lane) {
  const int column = first_column() + column_in_group(own_item(), 0);
  const int at = weights_batch_offset(ARGS, own_batch()) + weights_tap_offset(ARGS, tap) +
                 (channel + lane) * weights_depth_stride(ARGS);
  return load_weights(ARGS, at, column < channel_count(ARGS) ? column : 0);
}
