// For block.cl: a depthwise convolution or a max pooling of the hidden pixels.

GIVEN int WINDOW_HEIGHT;
GIVEN int WINDOW_WIDTH;
GIVEN int MAXIMUM;
GIVEN float pad_value(PARAMS);
GIVEN float4 load_filter(PARAMS, int row, int channel);
GIVEN float4 finish_window(PARAMS, float4 result, int row, int channel);

// A quad of padding lies in local memory too, so that a tap needs no branch.
#define PADDING_AT (SPACE - 1)

INLINE float4 window_at(PARAMS, local const float4* space, Cell position, int column) {
  const Patch hidden = own_hidden(ARGS);
  const Slide down = window_down(ARGS);
  const Slide across = window_across(ARGS);
  const int pitch = pitch_of(slice_quads(ARGS));
  const int channel = hidden_channel(ARGS, column);
  const Cell corner = {tap_position(down, position.line, 0), tap_position(across, position.column, 0)};
  const int first = starts(ARGS).hidden + pixel_at(hidden, corner) * pitch + column;
  float4 result = MAXIMUM ? -INFINITY : 0.0f;
  UNROLL for (int tap = 0; tap < WINDOW_HEIGHT * WINDOW_WIDTH; ++tap) {
    const int y = tap / WINDOW_WIDTH * down.dilation;
    const int x = tap % WINDOW_WIDTH * across.dilation;
    const bool is_inside = is_in_image(hidden, (Cell){corner.line + y, corner.column + x});
    const float4 value = space[is_inside ? first + (y * hidden.width.value + x) * pitch : PADDING_AT];
    result = MAXIMUM ? max_or_nan(result, value) : result + value * load_filter(ARGS, tap, channel);
  }
  return result;
}

INLINE float4 mixed_at(PARAMS, local const float4* space, Cell position, int row, int column) {
  return finish_window(ARGS, window_at(ARGS, space, position, column), row, hidden_channel(ARGS, column));
}
