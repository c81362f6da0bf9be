// For block.cl: the one hidden pixel is a gate, which elementwise work applies to each of the tile's.

GIVEN float4 apply_gate(PARAMS, float4 gate, int row, int channel);

INLINE void mix_pixels(PARAMS, local float4* space) {
  const Patch tile = own_tile(ARGS);
  const Divisor quads = slice_quads(ARGS);
  FOR_EACH_JOB(job, area_of(tile) * quads.value) {
    const Cell cell = cell_of(job, quads);
    const Cell position = position_in(tile, cell.line);
    const int channel = hidden_channel(ARGS, cell.column);
    float4 value = 0;
    if (is_in_image(tile, position) & (channel < hidden_channels(ARGS))) {
      const float4 gate = space[starts(ARGS).hidden + cell.column];
      value = apply_gate(ARGS, gate, row_at(tile, position), channel);
    }
    space[starts(ARGS).mixed + cell.line * pitch_of(quads) + cell.column] = value;
  }
}
