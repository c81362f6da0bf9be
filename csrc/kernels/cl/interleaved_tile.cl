// For kernels that multiply from local memory. Neighbouring items take neighbouring rows and quads,
// so that they read neighbouring memory.

#define OWN_QUADS (TILE_ROWS * TILE_QUADS)

INLINE int row_in_group(uint item, int j) { return j / TILE_QUADS * ROW_ITEMS + item / COLUMN_ITEMS; }

INLINE int column_in_group(uint item, int j) {
  return 4 * (j % TILE_QUADS * COLUMN_ITEMS + item % COLUMN_ITEMS);
}

// A quad of a pixel times four lines of weights. Each term is one fused multiply-add.
INLINE float4 multiply_add(float4 sum, float4 value, float4 w0, float4 w1, float4 w2, float4 w3) {
  sum += value.s0 * w0;
  sum += value.s1 * w1;
  sum += value.s2 * w2;
  sum += value.s3 * w3;
  return sum;
}
