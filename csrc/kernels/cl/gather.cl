// Takes the slices of the input that a list of indices selects along one axis.

#include "output.cl"
#include "quads.cl"

GIVEN int ALONG_CHANNELS;
GIVEN type Element;
GIVEN type Index;

typedef struct {
  int size, stride;
  int wrap;  // what is added to a negative index
} Axis;

GIVEN Axis gathered_axis(PARAMS);
// For a row of the output: where it lies in slice 0, and which of the indices it takes.
GIVEN int row_offset(PARAMS, int row);
GIVEN int index_number(PARAMS, int row);
GIVEN Index load_index(PARAMS, int number);
GIVEN Result load_input(PARAMS, int at, int channel);
GIVEN Element load_element(PARAMS, int at);
GIVEN void fail_run(PARAMS);

// An index that is out of range reads slice 0.
INLINE int slice_offset(PARAMS, int number) {
  const Axis axis = gathered_axis(ARGS);
  Index index = load_index(ARGS, number);
  if (index < 0) index += axis.wrap;
  if (index < 0 || index >= axis.size) {
    index = 0;
    fail_run(ARGS);
  }
  return (int)index * axis.stride;
}

INLINE Element gather_channel(PARAMS, int at, int channel) {
  return load_element(ARGS, at + slice_offset(ARGS, min(channel, channel_count(ARGS) - 1)));
}

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));
  const int at = row_offset(ARGS, place.row);
  const int c = place.channel;
#if ALONG_CHANNELS
  const Result result = (Result)(gather_channel(ARGS, at, c), gather_channel(ARGS, at, c + 1),
                                 gather_channel(ARGS, at, c + 2), gather_channel(ARGS, at, c + 3));
#else
  const Result result = load_input(ARGS, at + slice_offset(ARGS, index_number(ARGS, place.row)), c);
#endif
  finish(ARGS, result, place.row, c);
}
