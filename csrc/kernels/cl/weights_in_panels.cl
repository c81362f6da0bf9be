// For multiply_floats.cl: constant weights, packed as [panels, taps, depth, COLUMN_ITEMS] lines.

GIVEN type Weights;
GIVEN Weights weights_at(PARAMS, int index);
GIVEN Line load_weights(PARAMS, Weights from, int further);

INLINE Weights weights_of(PARAMS, int tap, int channel) {
  const int line = (own_panel() * TAPS + tap) * depth(ARGS) + channel;
  return weights_at(ARGS, line * COLUMN_ITEMS + own_item() % COLUMN_ITEMS);
}

INLINE Weights next_weights(PARAMS, Weights weights) { return weights + STEP * COLUMN_ITEMS; }

INLINE Line load_line(PARAMS, Weights weights, int lane) {
  return load_weights(ARGS, weights, lane * COLUMN_ITEMS);
}
