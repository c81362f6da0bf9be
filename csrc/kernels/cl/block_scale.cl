// For block.cl: the one hidden pixel is a gate, which elementwise work applies to each of the tile's.

GIVEN float4 apply_gate(PARAMS, float4 gate, int row, int channel);

INLINE float4 mixed_at(PARAMS, local const float4* space, Cell position, int row, int column) {
  const float4 gate = space[starts(ARGS).hidden + column];
  return apply_gate(ARGS, gate, row, hidden_channel(ARGS, column));
}
