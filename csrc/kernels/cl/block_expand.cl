// For block.cl: a convolution makes the hidden pixels. They take the place of its first plane of sums.

GIVEN int EXPANDED_ROWS;
GIVEN Product expansion_of(PARAMS);
GIVEN float4 finish_expansion(PARAMS, float4 result, int row, int channel);

INLINE void expand(PARAMS, local float4* space) {
  const Product product = expansion_of(ARGS);
  local float4* const hidden = space + starts(ARGS).hidden;
  multiply(ARGS, EXPANSION, product, EXPANDED_ROWS, space + starts(ARGS).input,
           pitch_of(input_quads(ARGS)), hidden);

  const Patch patch = own_hidden(ARGS);
  FOR_EACH_JOB(job, product.rows * product.quads.value) {
    const Cell cell = cell_of(job, product.quads);
    const Cell position = position_in(patch, cell.line);
    const int channel = hidden_channel(ARGS, cell.column);
    local float4* const own = hidden + cell.line * pitch_of(product.quads) + cell.column;
    float4 value = 0;
    if ((!HIDDEN_IS_TILE | is_in_image(patch, position)) & (channel < hidden_channels(ARGS))) {
      const float4 result = sum_of_planes(product, EXPANDED_ROWS, own);
      value = finish_expansion(ARGS, result, row_at(patch, position), channel);
    }
    *own = value;
  }
}
