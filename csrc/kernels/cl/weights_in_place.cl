// For multiply_floats.cl: weights that are known only at run time, read where they lie.

GIVEN int weights_batch_offset(PARAMS, int batch);
GIVEN int weights_tap_offset(PARAMS, int tap);
GIVEN int weights_depth_stride(PARAMS);
GIVEN Line load_weights(PARAMS, int at, int channel);

typedef int Weights;

INLINE Weights weights_of(PARAMS, int tap, int channel) {
  return weights_batch_offset(ARGS, own_batch()) + weights_tap_offset(ARGS, tap) +
         channel * weights_depth_stride(ARGS);
}

INLINE Weights next_weights(PARAMS, Weights at) { return at + STEP * weights_depth_stride(ARGS); }

INLINE Line load_line(PARAMS, Weights at, int lane) {
  const int column = first_column() + column_in_group(own_item(), 0);
  const int safe_column = column < channel_count(ARGS) ? column : 0;
  return load_weights(ARGS, at + lane * weights_depth_stride(ARGS), safe_column);
}
