// A group takes one row, in three passes: its centre, its spread, the result.

#define FOR_EACH_QUAD for (int channel = 4 * id; channel < CHANNELS; channel += 4 * GROUP)
#define OR_ELSE(quad, neutral) \
  select((float4)(neutral), quad, channel + (int4)(0, 1, 2, 3) < CHANNELS)
#define ADD(a, b) ((a) + (b))

// Sets `total` in every item. Two short serial steps need fewer barriers than a tree.
#define FAN (GROUP < 16 ? GROUP : 16)
#define ACROSS_GROUP(total, quad, fold, parts)                                    \
  total = fold(fold(quad.s0, quad.s1), fold(quad.s2, quad.s3));                   \
  if (GROUP > 1) {                                                                \
    parts[FAN + id] = total;                                                      \
    barrier(CLK_LOCAL_MEM_FENCE);                                                 \
    if (id < FAN) {                                                               \
      for (int i = FAN; i < GROUP; i += FAN) total = fold(total, parts[FAN + id + i]); \
      parts[id] = total;                                                          \
    }                                                                             \
    barrier(CLK_LOCAL_MEM_FENCE);                                                 \
    total = parts[0];                                                             \
    for (int i = 1; i < FAN; ++i) total = fold(total, parts[i]);                  \
  }

KERNEL {
  local float centres[FAN + GROUP];
  local float spreads[FAN + GROUP];
  const int id = get_local_id(0);
  const int row = get_group_id(0);
  const int at = in_row(row);

  float centre = 0;
#if SOFTMAX
  float4 largest = -INFINITY;
  FOR_EACH_QUAD largest = fmax(largest, OR_ELSE(in_quad(at, channel), -INFINITY));
  ACROSS_GROUP(centre, largest, fmax, centres);
#elif CENTRED
  // Summing differences from one element keeps a large mean from drowning a small spread.
  const float pivot = in_at(at);
  float4 offsets = 0;
  FOR_EACH_QUAD offsets += OR_ELSE(in_quad(at, channel) - pivot, 0);
  ACROSS_GROUP(centre, offsets, ADD, centres);
  centre = pivot + centre / CHANNELS;
#endif

  float4 sums = 0;
  FOR_EACH_QUAD {
    const float4 shifted = in_quad(at, channel) - centre;
    sums += OR_ELSE(SOFTMAX ? exp(shifted) : shifted * shifted, 0);
  }
  float spread;
  ACROSS_GROUP(spread, sums, ADD, spreads);

  const float scale = SOFTMAX ? 1 / spread : rsqrt(spread / CHANNELS + EPSILON);
  FOR_EACH_QUAD {
    const float4 shifted = in_quad(at, channel) - centre;
    EMIT(LOGARITHM ? shifted - log(spread) : (SOFTMAX ? exp(shifted) : shifted) * scale, row, channel);
  }
}
