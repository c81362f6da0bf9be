// For output.cl, in a kernel that has watches: see program/guard.h. Few items ever store a flag, and
// all that store to one place store the same.

GIVEN global uchar* guard_flags(PARAMS);

#define TINY_FLAG 0
#define HEALTHY_FLAG 1
#define TOO_LARGE_FLAG 2
#define NOT_FINITE_FLAG 3

// Where halves become subnormal, keep all their digits with room to spare, and round to infinity.
#define TINY_SIZE 0x1p-14f
#define HEALTHY_SIZE 0x1p-9f
#define OVERFLOW_SIZE 65520.0f

// Unlike a maximum, a sum keeps a NaN.
INLINE float size_of(float4 value) {
  const float4 sizes = fabs(value);
  return (sizes.s0 + sizes.s1) + (sizes.s2 + sizes.s3);
}

// An infinity is the model's own, and a half holds it.
INLINE bool reaches(float4 value, float limit) {
  const float4 sizes = select(fabs(value), (float4)0, isinf(value));
  return fmax(fmax(sizes.s0, sizes.s1), fmax(sizes.s2, sizes.s3)) >= limit;
}

INLINE float4 real_lanes(PARAMS, float4 value, int channel) {
  return select((float4)0, value, channel + (int4)(0, 1, 2, 3) < channel_count(ARGS));
}

INLINE void set_flag(PARAMS, int watch, int flag) { guard_flags(ARGS)[4 * watch + flag] = 1; }

// Tiny values matter only in a tensor that has no healthy ones. To hear of those from every item
// would take traffic, so a sample bears witness. Fibonacci hashing spreads it evenly.
#define SPREAD(number) ((uint)(number) * 0x9e3779b1u)

INLINE bool is_witness_quad(PARAMS, int row, int channel, uint share) {
  return SPREAD((row * channel_count(ARGS) + channel) >> 7) <= share;
}

INLINE bool is_witness_item(void) {
  return mul_hi(SPREAD(get_global_id(0)), (uint)get_global_size(0)) < 64;
}

INLINE void watch_range(PARAMS, int watch, float4 value, bool is_witness) {
  const float size = size_of(value);
  const bool is_tiny = (size > 0) & (size < TINY_SIZE);
  if (is_tiny | !(size < OVERFLOW_SIZE) | (is_witness & (size >= HEALTHY_SIZE))) {
    const int usual = is_tiny ? TINY_FLAG : size < INFINITY ? HEALTHY_FLAG : NOT_FINITE_FLAG;
    set_flag(ARGS, watch, reaches(value, OVERFLOW_SIZE) ? TOO_LARGE_FLAG : usual);
  }
}

INLINE void watch_limit(PARAMS, int watch, float4 value, float limit) {
  if (!(size_of(value) < limit) && reaches(value, limit)) set_flag(ARGS, watch, TOO_LARGE_FLAG);
}
