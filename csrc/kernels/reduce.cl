// LANES items share each quad of the output, and combine their parts through local memory.

#define SLOTS (GROUP / LANES)

#if ARG
// `at` is negative while nothing has been seen. NaN wins, as in NumPy.
#define COMBINE(value, at, other, other_at)                                          \
  {                                                                                  \
    const int4 tie = (other == value) | (isnan(other) & isnan(value));               \
    const int4 better = select((other > value) | isnan(other),                       \
                               LAST ? other_at > at : other_at < at, tie);           \
    const int4 take = (other_at >= 0) & (better | (at < 0));                         \
    value = select(value, other, take);                                              \
    at = select(at, other_at, take);                                                 \
  }
#else
#define COMBINE(value, at, other, other_at) value = FOLD(value, other)
#endif

KERNEL {
  // Neighbouring items should read neighbouring memory.
  const int id = get_local_id(0);
  const int lane = LANES_ADJACENT ? id % LANES : id / SLOTS;
  const int item = get_group_id(0) * SLOTS + (LANES_ADJACENT ? id / LANES : id % SLOTS);
  const int row = DIV(item, QUADS);
  const int channel = 4 * (item - row * QUADS);

  float4 value = IDENTITY;
  int4 at = -1;
  if (item < ITEMS) {
    const int start = in_row(row);
    // Summing in blocks keeps the rounding error of a long sum small.
    for (int first = lane; first < COUNT; first += 256 * LANES) {
      float4 block = IDENTITY;
      int4 block_at = -1;
      const int end = min(first + 256 * LANES, COUNT);
      _Pragma("unroll 4") for (int i = first; i < end; i += LANES) {
        const float4 next = in_quad(start + reduced(i), channel);
        COMBINE(block, block_at, next, (int4)i);
      }
      COMBINE(value, at, block, block_at);
    }
  }

#if LANES > 1
  local float4 values[GROUP];
  local int4 ats[ARG ? GROUP : 1];
  for (int reach = LANES / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) {
      values[id] = value;
      if (ARG) ats[id] = at;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const int partner = id + reach * (LANES_ADJACENT ? 1 : SLOTS);
    if (lane < reach) COMBINE(value, at, values[partner], ats[partner]);
  }
#endif
  if (lane == 0 && item < ITEMS) EMIT(RESULT, row, channel);
}
