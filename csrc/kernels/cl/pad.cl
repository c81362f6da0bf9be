// Surrounds the input with a value.

#include "output.cl"
#include "quads.cl"

GIVEN float pad_value(PARAMS);
// For a row of the output: whether the input has it, and where.
GIVEN bool has_row(PARAMS, int row);
GIVEN int row_offset(PARAMS, int row);

typedef struct {
  int before, count, stride;
} Channels;

GIVEN Channels input_channels(PARAMS);
// Whether each quad of the output is all input or all padding.
GIVEN int WHOLE_QUADS;
GIVEN float4 load_input(PARAMS, int at, int channel);
GIVEN float load_element(PARAMS, int at);

INLINE float padded_element(PARAMS, int at, int channel) {
  const Channels channels = input_channels(ARGS);
  if (!is_within(channel, channels.count)) return pad_value(ARGS);
  return load_element(ARGS, at + channel * channels.stride);
}

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));
  const int first = place.channel - input_channels(ARGS).before;
  float4 result = pad_value(ARGS);
  if (has_row(ARGS, place.row)) {
    const int at = row_offset(ARGS, place.row);
#if WHOLE_QUADS
    if (is_within(first, input_channels(ARGS).count)) result = load_input(ARGS, at, first);
#else
    result = (float4)(padded_element(ARGS, at, first), padded_element(ARGS, at, first + 1),
                      padded_element(ARGS, at, first + 2), padded_element(ARGS, at, first + 3));
#endif
  }
  finish(ARGS, result, place.row, place.channel);
}
