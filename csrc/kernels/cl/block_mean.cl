// For block.cl: the tile's share of its image's mean. Pixels outside the image are zero by now.

GIVEN int KEEPS;
GIVEN void keep(PARAMS, float4 value, int row, int channel);
GIVEN float pixel_share(PARAMS);

// The tiles of all images are numbered in order.
INLINE int tile_number(void) { return own_image() * (int)get_num_groups(0) + (int)get_group_id(0); }

INLINE void average(PARAMS, local float4* space) {
  const Patch tile = own_tile(ARGS);
  const Divisor quads = slice_quads(ARGS);
  local const float4* const pixels = space + starts(ARGS).mixed;
#if KEEPS
  FOR_EACH_JOB(job, area_of(tile) * quads.value) {
    const Cell cell = cell_of(job, quads);
    const Cell position = position_in(tile, cell.line);
    const int channel = hidden_channel(ARGS, cell.column);
    if (is_in_image(tile, position) & (channel < hidden_channels(ARGS))) {
      keep(ARGS, pixels[cell.line * pitch_of(quads) + cell.column], row_at(tile, position), channel);
    }
  }
#endif
  FOR_EACH_JOB(column, quads.value) {
    const float4 share =
        long_total(pixels + column, area_of(tile), pitch_of(quads)) * pixel_share(ARGS);
    const int channel = hidden_channel(ARGS, column);
    if (PROJECTS) {
      space[starts(ARGS).mean + column] = share;
    } else if (channel < hidden_channels(ARGS)) {
      finish(ARGS, share, tile_number(), channel);
    }
  }
}
