// What the kernels for convolution and matrix multiplication share. Each computes, for every batch,
// the product of a [rows, taps * depth] matrix of pixels and a [taps * depth, columns] matrix of
// weights. The columns are the output's channels.

#include "output.cl"

GIVEN int row_count(PARAMS);
GIVEN int depth(PARAMS);

// An item computes a tile of the result. A group is SPLIT planes of ROW_ITEMS by COLUMN_ITEMS items.
// The planes share out the depth, which keeps a GPU busy on layers with few pixels.
GIVEN int TILE_ROWS;
GIVEN int TILE_COLUMNS;
GIVEN int ROW_ITEMS;
GIVEN int COLUMN_ITEMS;
GIVEN int SPLIT;
#define TILE_QUADS (TILE_COLUMNS / 4)
#define GROUP_ROWS (TILE_ROWS * ROW_ITEMS)
#define GROUP_COLUMNS (TILE_COLUMNS * COLUMN_ITEMS)
#define PLANE (GROUP / SPLIT)

// An item's plane, and its place in that plane.
INLINE int own_plane(void) { return (uint)get_local_id(0) / PLANE; }
INLINE uint own_item(void) { return (uint)get_local_id(0) % PLANE; }

// Where the group's part of the result starts. The weights of its columns are a panel.
INLINE int own_batch(void) { return get_group_id(2); }
INLINE int first_row(void) { return get_group_id(0) * GROUP_ROWS; }
INLINE int first_column(void) { return get_group_id(1) * GROUP_COLUMNS; }
INLINE int own_panel(void) { return own_batch() * (int)get_num_groups(1) + (int)get_group_id(1); }

// Four channels of a pixel, in the form in which they are loaded.
GIVEN type Quad;
GIVEN Quad quad_of(PARAMS, float4 value);

// Where the pixels come from: pixels_in_rows.cl, pixels_in_windows.cl or pixels_from_prologue.cl.
// Each defines
//   TAPS                                        how many taps a row has
//   int first_tap(PARAMS), end_tap(PARAMS)      those of them that this group needs
//   Origin origin_of(PARAMS, int row)           what finds a row's taps; any row is safe
//   int tap_offset(PARAMS, Origin, int tap)     OUTSIDE for a tap in the padding
//   Quad load_tap(PARAMS, int at, int channel)
#define OUTSIDE INT_MIN
GIVEN file pixels;

// While it computes, a kernel can bring a later one's weights into the L2 cache.
GIVEN int PREFETCHES;
GIVEN int upcoming_bytes(PARAMS);
GIVEN global const char* upcoming_weights(PARAMS);

INLINE void prefetch_upcoming(PARAMS) {
#if PREFETCHES
  const int step = get_global_size(0) * get_num_groups(1);
  int line = get_group_id(1) * get_global_size(0) + get_global_id(0);
  for (; line < upcoming_bytes(ARGS) / 128; line += step) {
    const ulong address = (ulong)upcoming_weights(ARGS) + line * 128;
    __asm__ __volatile__("prefetch.global.L2 [%0];" : : "l"(address));
  }
#endif
}
