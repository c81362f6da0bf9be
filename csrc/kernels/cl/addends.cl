// For common.cl: loads from a tensor that lies in memory as `count` planes, whose sum it is. The
// planes are `stride` elements apart, and are always added in the same order.

INLINE float sum_of_elements(global const float* first, int count, int stride) {
  float sum = *first;
  for (int plane = 1; plane < count; ++plane) sum += first[plane * stride];
  return sum;
}

INLINE float4 sum_of_quads(global const float* first, int count, int stride) {
  // So many loads are in flight at once, even of the last few planes.
  enum { AT_ONCE = 7 };
  float4 sum = *(global const float4*)first;
  UNROLL_BY(1) for (int plane = 1; plane < count; plane += AT_ONCE) {
    float4 terms[AT_ONCE];
    UNROLL for (int i = 0; i < AT_ONCE; ++i) {
      terms[i] = plane + i < count ? *(global const float4*)(first + (plane + i) * stride) : 0.0f;
    }
    UNROLL for (int i = 0; i < AT_ONCE; ++i) sum += terms[i];
  }
  return sum;
}
