// The end of a product. The kernel defines OWN_QUADS, the number of quads that an item holds, and
// where quad j of an item lies in its group's part of the result:
INLINE int row_in_group(uint item, int j);
INLINE int column_in_group(uint item, int j);

// The local memory that finish_tile needs, in quads.
#define PLANE_QUADS (SPLIT > 1 ? GROUP * OWN_QUADS : 1)

INLINE void finish_quad(PARAMS, float4 sum, uint item, int j) {
  const int row = first_row() + row_in_group(item, j);
  const int column = first_column() + column_in_group(item, j);
  if (row < row_count(ARGS) && column < channel_count(ARGS)) {
    finish(ARGS, sum, own_batch() * row_count(ARGS) + row, column);
  }
}

// Adds up the planes, and finishes each quad.
INLINE void finish_tile(PARAMS, const float4 sums[OWN_QUADS], local float4* planes) {
#if SPLIT == 1
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) finish_quad(ARGS, sums[j], own_item(), j);
#else
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) {
    planes[(own_plane() * OWN_QUADS + j) * PLANE + own_item()] = sums[j];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint slot = get_local_id(0); slot < OWN_QUADS * PLANE; slot += GROUP) {
    float4 sum = 0;
    UNROLL for (int plane = 0; plane < SPLIT; ++plane) {
      sum += planes[plane * OWN_QUADS * PLANE + slot];
    }
    finish_quad(ARGS, sum, slot % PLANE, slot / PLANE);
  }
#endif
}
