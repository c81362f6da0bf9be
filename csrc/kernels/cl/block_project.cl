// For block.cl: a pointwise convolution of the slice. Each slice stores a plane of its own, and the
// output is their sum. Only the first slice has the epilogue, which with several must be an addition.

GIVEN Product projection_of(PARAMS);
GIVEN int output_rows(PARAMS);
// Whether the block's input is added to its output. That is an argument, so that blocks with and
// without such a shortcut share a kernel.
GIVEN int adds_input(PARAMS);

INLINE void project(PARAMS, local float4* space) {
  const Product product = projection_of(ARGS);
  local float4* const sums = space + starts(ARGS).sums;
  const int strip_rows = AVERAGES ? 1 : ROWS;
  multiply(ARGS, PROJECTION, product, strip_rows, space + starts(ARGS).projected,
           pitch_of(slice_quads(ARGS)), sums);

  const Patch tile = own_tile(ARGS);
  FOR_EACH_JOB(job, product.rows * product.quads.value) {
    const Cell cell = cell_of(job, product.quads);
    const int channel = 4 * cell.column;
    const float4 result =
        sum_of_planes(product, strip_rows, sums + cell.line * pitch_of(product.quads) + cell.column);
#if AVERAGES
    finish(ARGS, result, tile_number() * (int)get_num_groups(1) + own_slice(), channel);
#else
    const Cell position = position_in(tile, cell.line);
    if (!is_in_image(tile, position)) continue;
    const int row = row_at(tile, position);
    float4 value = result;
    if (own_slice() == 0) {
      value = epilogue(ARGS, result, row, channel);
      if (adds_input(ARGS)) {
        const int pixel = pixel_at(own_hidden(ARGS), position);
        value += space[starts(ARGS).input + pixel * pitch_of(input_quads(ARGS)) + cell.column];
      }
    }
    store_output(ARGS, value, own_slice() * output_rows(ARGS) + row, channel);
#endif
  }
}
