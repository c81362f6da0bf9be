// For multiply_floats.cl: constant weights, packed as [panels, taps, depth, COLUMN_ITEMS] lines.

GIVEN Line load_weights(PARAMS, int first, int index);

INLINE Line load_line(PARAMS, int tap, int channel, int lane) {
  const int panel = own_panel() * (TAPS * depth(ARGS) * COLUMN_ITEMS) + own_item() % COLUMN_ITEMS;
  return load_weights(ARGS, panel, (tap * depth(ARGS) + channel + lane) * COLUMN_ITEMS);
}
