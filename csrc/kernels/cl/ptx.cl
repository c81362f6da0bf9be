// Instructions of NVIDIA's GPUs from compute capability 8.0 on, for which OpenCL C has no words.

INLINE uint local_address(local const void* pointer) { return (uint)(ulong)pointer; }

// Starts to copy 16 bytes, or to write zeros in their place. They pass through no register.
INLINE void start_copy(local uint4* to, global const void* from, bool is_zero) {
  __asm__ __volatile__("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                       :
                       : "r"(local_address(to)), "l"((ulong)from), "r"(is_zero ? 0 : 16)
                       : "memory");
}

// An item's copies come in batches. It can wait for all but its last few.
INLINE void end_copy_batch(void) { __asm__ __volatile__("cp.async.commit_group;" : : : "memory"); }
#define AWAIT_COPIES(batches_left) \
  __asm__ __volatile__("cp.async.wait_group %0;" : : "n"(batches_left) : "memory")

// Four matrices of 8 by 8 halves. Lane 8m + r of a warp points at row r of matrix m, and lane 4g + t
// gets halves 2t and 2t + 1 of each matrix's row g.
INLINE uint4 load_matrices(local const uint4* row) {
  uint m0, m1, m2, m3;
  __asm__ __volatile__("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                       : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3)
                       : "r"(local_address(row))
                       : "memory");
  return (uint4)(m0, m1, m2, m3);
}

// A warp adds the product of 16 by 16 and 16 by 8 halves to its sums. Lane 4g + t holds
//   left    depths 2t and 2t + 1 of rows g and g + 8, and then the same 8 deeper
//   right   the same depths of column g
//   sums    columns 2t and 2t + 1 of row g, and then of row g + 8
INLINE float4 mma(float4 sums, uint4 left, uint2 right) {
  float c0 = sums.s0, c1 = sums.s1, c2 = sums.s2, c3 = sums.s3;
  __asm__ __volatile__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                       "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                       : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
                       : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x),
                         "r"(right.y));
  return (float4)(c0, c1, c2, c3);
}

// As `load_matrices`, but a lane gets halves 2t and 2t + 1 of each matrix's column g.
INLINE uint4 load_transposed(local const uint4* row) {
  uint m0, m1, m2, m3;
  __asm__ __volatile__("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                       : "=r"(m0), "=r"(m1), "=r"(m2), "=r"(m3)
                       : "r"(local_address(row))
                       : "memory");
  return (uint4)(m0, m1, m2, m3);
}

// The value of the lane whose number differs from the own in these bits.
INLINE float from_other_lane(float value, int bits) {
  __asm__ __volatile__("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+f"(value) : "r"(bits));
  return value;
}

INLINE uint as_two_halves(float2 pair) {
  uint halves;
  __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(halves) : "f"(pair.hi), "f"(pair.lo));
  return halves;
}

// To about 22 bits.
INLINE float quick_exp2(float x) {
  float power;
  __asm__("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}
