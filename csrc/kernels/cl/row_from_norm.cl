// For matvec.cl: the only row is the result of a layer or RMS normalization. Each group works that
// out for itself, which is little beside reading its weights.

GIVEN int DEPTH_QUADS;
// Whether the mean is taken away first.
GIVEN int CENTRED;
GIVEN float epsilon(PARAMS);
GIVEN float4 finish_producer(PARAMS, float4 result, int row, int channel);
GIVEN void watch_gain(PARAMS, float gain);

#define FOR_OWN_QUADS(i) for (int i = own_id(); i < DEPTH_QUADS; i += GROUP)

INLINE float mean_of(float4 sums, SHARED float* parts) {
  return across_group(false, (sums.s0 + sums.s1) + (sums.s2 + sums.s3), parts) / (4 * DEPTH_QUADS);
}

INLINE void normalize_row(PARAMS, SHARED float4* row, SHARED float* parts) {
  const int at = tap_offset(ARGS, origin_of(ARGS, 0), 0);
  // Summing differences from one element keeps a large mean from drowning a small variance.
  const float pivot = CENTRED ? load_tap(ARGS, at, 0).s0 : 0;
  float4 differences = 0;
  FOR_OWN_QUADS(i) differences += (row[i] = load_tap(ARGS, at, 4 * i)) - pivot;
  const float centre = CENTRED ? pivot + mean_of(differences, parts) : 0;

  float4 squares = 0;
  FOR_OWN_QUADS(i) squares += (row[i] - centre) * (row[i] - centre);
  const float scale = rsqrt(mean_of(squares, parts + PARTS) + epsilon(ARGS));
  if (own_id() == 0) watch_gain(ARGS, (fabs(centre) + 0x1p-14f) * scale);
  FOR_OWN_QUADS(i) row[i] = finish_producer(ARGS, (row[i] - centre) * scale, 0, 4 * i);
  WAIT_FOR_GROUP();
}

typedef SHARED const float4* Row;
#define PREPARE_ROW(name)        \
  SHARED float4 name[DEPTH_QUADS]; \
  SHARED float parts[2 * PARTS]; \
  normalize_row(ARGS, name, parts)

INLINE float4 load_row(PARAMS, Row row, int channel) { return row[(uint)channel / 4]; }
