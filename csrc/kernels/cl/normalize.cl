// A softmax, or a division by the root mean square. A group takes one row, in three passes: its
// centre, its sum, the result.

#include "output.cl"

GIVEN int SOFTMAX;
GIVEN int LOGARITHM;
// Whether the mean is taken away first.
GIVEN int CENTRED;
GIVEN float epsilon(PARAMS);
GIVEN int row_offset(PARAMS, int row);
GIVEN float4 load_input(PARAMS, int at, int channel);
GIVEN float load_element(PARAMS, int at);
// Tells the guard by how much a row's relative errors grow. Those of subnormal halves are absolute.
GIVEN void watch_gain(PARAMS, float gain);

// The quad, with `neutral` in the lanes past the last channel.
INLINE float4 masked(PARAMS, float4 value, int channel, float neutral) {
  return select((float4)neutral, value, channel + (int4)(0, 1, 2, 3) < channel_count(ARGS));
}

INLINE float fold(bool maximum, float a, float b) { return maximum ? fmax(a, b) : a + b; }

#define FAN (GROUP < 16 ? GROUP : 16)

// Gives every item the maximum or the sum of all their quads. Two short serial steps need fewer
// barriers than a tree.
INLINE float across_group(bool maximum, float4 value, local float* parts) {
  float total = fold(maximum, fold(maximum, value.s0, value.s1), fold(maximum, value.s2, value.s3));
#if GROUP > 1
  const int id = get_local_id(0);
  parts[FAN + id] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (id < FAN) {
    for (int i = FAN; i < GROUP; i += FAN) total = fold(maximum, total, parts[FAN + id + i]);
    parts[id] = total;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  total = parts[0];
  for (int i = 1; i < FAN; ++i) total = fold(maximum, total, parts[i]);
#endif
  return total;
}

KERNEL {
  local float centres[FAN + GROUP];
  local float totals[FAN + GROUP];
  const int row = get_group_id(0);
  const int at = row_offset(ARGS, row);
  const int first = 4 * get_local_id(0);
  const int channels = channel_count(ARGS);

  float centre = 0;
#if SOFTMAX
  float4 largest = -INFINITY;
  for (int c = first; c < channels; c += 4 * GROUP) {
    largest = fmax(largest, masked(ARGS, load_input(ARGS, at, c), c, -INFINITY));
  }
  centre = across_group(true, largest, centres);
#elif CENTRED
  // Summing differences from one element keeps a large mean from drowning a small variance.
  const float pivot = load_element(ARGS, at);
  float4 differences = 0;
  for (int c = first; c < channels; c += 4 * GROUP) {
    differences += masked(ARGS, load_input(ARGS, at, c) - pivot, c, 0);
  }
  centre = pivot + across_group(false, differences, centres) / channels;
#endif

  float4 sums = 0;
  for (int c = first; c < channels; c += 4 * GROUP) {
    const float4 shifted = load_input(ARGS, at, c) - centre;
    sums += masked(ARGS, SOFTMAX ? exp(shifted) : shifted * shifted, c, 0);
  }
  const float total = across_group(false, sums, totals);

  const float scale = SOFTMAX ? 1 / total : rsqrt(total / channels + epsilon(ARGS));
  if (first == 0) watch_gain(ARGS, (fabs(centre) + 0x1p-14f) * scale);
  for (int c = first; c < channels; c += 4 * GROUP) {
    const float4 shifted = load_input(ARGS, at, c) - centre;
    const float4 scaled = (SOFTMAX ? exp(shifted) : shifted) * scale;
    finish(ARGS, LOGARITHM ? shifted - log(total) : scaled, row, c);
  }
}
