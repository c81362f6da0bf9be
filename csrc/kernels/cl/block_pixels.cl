// For block.cl: brings in the pixels that the expansion needs, with their padding. Without an
// expansion, they are the hidden pixels, and only the group's slice is needed.

GIVEN int READS_SLICE;
GIVEN Patch input_at(PARAMS, int top, int left);
GIVEN Slide filter_down(PARAMS);
GIVEN Slide filter_across(PARAMS);
// It is elementwise work, which has no result to start from.
GIVEN float4 load_input(PARAMS, float4 none, int row, int channel);

INLINE void read_input(PARAMS, local float4* space) {
  const Patch hidden = own_hidden(ARGS);
  const Patch patch = input_at(ARGS, tap_position(filter_down(ARGS), hidden.top, 0),
                               tap_position(filter_across(ARGS), hidden.left, 0));
  const Divisor quads = input_quads(ARGS);
  FOR_EACH_JOB(job, area_of(patch) * quads.value) {
    const Cell cell = cell_of(job, quads);
    const Cell position = position_in(patch, cell.line);
    const int channel = READS_SLICE ? hidden_channel(ARGS, cell.column) : 4 * cell.column;
    float4 value = 0;
    if (is_in_image(patch, position) & (!READS_SLICE | (channel < hidden_channels(ARGS)))) {
      value = load_input(ARGS, 0, row_at(patch, position), channel);
    }
    space[starts(ARGS).input + cell.line * pitch_of(quads) + cell.column] = value;
  }
}
