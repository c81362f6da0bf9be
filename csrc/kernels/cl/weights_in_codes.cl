// For multiply_floats.cl: weights that stay quantized in memory. Their place is just a channel.

GIVEN Line load_weights(PARAMS, int channel, int lane, int column);

typedef int Weights;

INLINE Weights weights_of(PARAMS, int tap, int channel) { return channel; }
INLINE Weights next_weights(PARAMS, Weights channel) { return channel + STEP; }

INLINE Line load_line(PARAMS, Weights channel, int lane) {
  return load_weights(ARGS, channel, lane, first_column() + column_in_group(own_item(), 0));
}
