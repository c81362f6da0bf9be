// The end of a product, through local memory. The planes put down their sums for a band of rows,
// and the group adds them up and finishes them. So its stores are coalesced, its loads overlap, and
// the epilogue's code is not repeated for each quad of a tile.

// The kernel defines OWN_QUADS, the number of quads that an item holds, in the order of their bands.
// This puts down those of the first band:
INLINE void put_band(const float4 sums[OWN_QUADS], local float4* planes);

GIVEN int BAND_ROWS;
// How many quads an item finishes before it stores any.
GIVEN int TOGETHER;

#define BANDS ((GROUP_ROWS + BAND_ROWS - 1) / BAND_ROWS)
#define ROW_QUADS (GROUP_COLUMNS / 4)
// The spare quad in each row spreads the rows over the memory banks.
#define BAND_PITCH (ROW_QUADS + 1)
#define BAND_QUADS (SPLIT * BAND_ROWS * BAND_PITCH)

// Where the item's plane puts a row of the group.
INLINE uint band_row(uint row_in_band) { return (own_plane() * BAND_ROWS + row_in_band) * BAND_PITCH; }

INLINE void finish_band(PARAMS, local const float4* planes, int band) {
  const int top = first_row() + band * BAND_ROWS;
  const int rows = min(min(BAND_ROWS, GROUP_ROWS - band * BAND_ROWS), row_count(ARGS) - top);
  const int quads = (channel_count(ARGS) - first_column() + 3) / 4;
  const int first = own_batch() * row_count(ARGS) + top;
  UNROLL_BY(1) for (int turn = get_local_id(0); turn < rows * ROW_QUADS; turn += TOGETHER * GROUP) {
    // A spare quad repeats a real one, store and all, since a branch would keep the loads apart.
    int row[TOGETHER], channel[TOGETHER];
    Finished values[TOGETHER];
    UNROLL for (int i = 0; i < TOGETHER; ++i) {
      const uint slot = turn + i * GROUP;
      const int line = min((int)(slot / ROW_QUADS), rows - 1);
      const int column = min((int)(slot % ROW_QUADS), quads - 1);
      float4 sum = planes[line * BAND_PITCH + column];
      UNROLL for (int plane = 1; plane < SPLIT; ++plane) {
        sum += planes[(plane * BAND_ROWS + line) * BAND_PITCH + column];
      }
      row[i] = first + line;
      channel[i] = first_column() + 4 * column;
      values[i] = epilogue(ARGS, sum, row[i], channel[i]);
    }
    UNROLL for (int i = 0; i < TOGETHER; ++i) store_output(ARGS, values[i], row[i], channel[i]);
  }
}

INLINE void finish_bands(PARAMS, float4 sums[OWN_QUADS], local float4* planes) {
  UNROLL_BY(1) for (int band = 0; band < BANDS; ++band) {
    barrier(CLK_LOCAL_MEM_FENCE);
    put_band(sums, planes);
    barrier(CLK_LOCAL_MEM_FENCE);
    finish_band(ARGS, planes, band);
    // The next band's sums move up, because an index that varies would put them all in memory.
    const int done = OWN_QUADS * BAND_ROWS / GROUP_ROWS;
    UNROLL for (int j = done; j < OWN_QUADS; ++j) sums[j - done] = sums[j];
  }
}
