// Winograd's F(2x2, 3x3) in one launch: 16 products in place of 36 for each block of 2x2 pixels.
// A row of the tiling is one such block, and each of the 16 planes takes one of the products.

#define TILE_QUADS (TILE_COLUMNS / 4)
#define OWN_QUADS (TILE_ROWS * TILE_QUADS)
#define ROW_OF(item, j) ((j) / TILE_QUADS * ROW_ITEMS + (item) / COLUMN_ITEMS)
#define COLUMN_OF(item, j) (4 * ((j) % TILE_QUADS * COLUMN_ITEMS + (item) % COLUMN_ITEMS))
#define PITCH (STAGE + 1)
#define STAGED_QUADS (16 * GROUP_ROWS * PITCH)

#define TAKE_BLOCK(block)                                \
  const int line = DIV(block, BLOCKS_ACROSS);            \
  const int x = 2 * ((block) - line * BLOCKS_ACROSS);    \
  const int image = DIV(line, BLOCKS_DOWN);              \
  const int y = 2 * (line - image * BLOCKS_DOWN)

// An item stages one line of a block's transform, for one quad. That takes two of the four lines of
// input: 0 - 2, 1 + 2, 2 - 1 or 1 - 3.
#define STAGED_LINE (id / (STAGE * GROUP_ROWS))
#define STAGED_BLOCK (id / STAGE % GROUP_ROWS)
#define FETCH(first)                                                              \
  UNROLL for (int i = 0; i < 8; ++i) {                                            \
    const int channel = 4 * ((first) + id % STAGE);                               \
    next[i] = STAGED_LINE < 4 && channel < DEPTH ? TAP_QUAD(at[i], channel) : 0;  \
  }

KERNEL {
  local float4 staged[STAGED_QUADS > GROUP * OWN_QUADS ? STAGED_QUADS : GROUP * OWN_QUADS];
  TAKE_TILE;
  const int quads = DEPTH / 4;
  global const PACKED_TYPE* panel = weights + (panel_number * 16 + part) * quads * GROUP_COLUMNS;

  int at[8];
  {
    const int block = min(first_row + STAGED_BLOCK, BLOCKS - 1);
    TAKE_BLOCK(block);
    const int3 pixel = (int3)(in_batch(batch) + image * IMAGE_STRIDE, y - TOP, x - LEFT);
    const int first_line = STAGED_LINE == 3 ? 1 : STAGED_LINE;
    const int second_line = STAGED_LINE < 2 ? 2 : STAGED_LINE == 2 ? 1 : 3;
    UNROLL for (int i = 0; i < 8; ++i) {
      at[i] = OFFSET_OF(pixel, pixel.s1 + (i < 4 ? first_line : second_line), pixel.s2 + i % 4);
    }
  }
  float4 sums[OWN_QUADS];
  UNROLL for (int j = 0; j < OWN_QUADS; ++j) sums[j] = 0;

  float4 next[8];
  FETCH(0);
  _Pragma("unroll 1") for (int first = 0; first < quads; first += STAGE) {
    if (STAGED_LINE < 4) {
      float4 d[4];
      UNROLL for (int i = 0; i < 4; ++i) d[i] = next[i] + (STAGED_LINE == 1 ? 1.0f : -1.0f) * next[4 + i];
      local float4* out = staged + (4 * STAGED_LINE * GROUP_ROWS + STAGED_BLOCK) * PITCH + id % STAGE;
      out[0] = d[0] - d[2];
      out[GROUP_ROWS * PITCH] = d[1] + d[2];
      out[2 * GROUP_ROWS * PITCH] = d[2] - d[1];
      out[3 * GROUP_ROWS * PITCH] = d[1] - d[3];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FETCH(first + STAGE);

    UNROLL for (int quad = 0; quad < STAGE; ++quad) {
      UNROLL for (int q = 0; q < TILE_QUADS; ++q) {
        global const PACKED_TYPE* w = panel + (first + quad) * GROUP_COLUMNS + COLUMN_OF(item, q) / 4;
        const float4 w0 = WEIGHTS(w[0]), w1 = WEIGHTS(w[GROUP_COLUMNS / 4]);
        const float4 w2 = WEIGHTS(w[2 * GROUP_COLUMNS / 4]), w3 = WEIGHTS(w[3 * GROUP_COLUMNS / 4]);
        UNROLL for (int j = q; j < OWN_QUADS; j += TILE_QUADS) {
          const float4 value = staged[(part * GROUP_ROWS + ROW_OF(item, j)) * PITCH + quad];
          ADD_PRODUCT(sums[j], value, w0, w1, w2, w3);
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  UNROLL for (int j = 0; j < OWN_QUADS; ++j) staged[(part * OWN_QUADS + j) * PLANE + item] = sums[j];
  barrier(CLK_LOCAL_MEM_FENCE);
  // Along each axis, the first pixel is products 0 + 1 + 2 and the second is 1 - 2 - 3.
  for (uint turn = id; turn < 4 * OWN_QUADS * PLANE; turn += GROUP) {
    const uint slot = turn % (OWN_QUADS * PLANE);
    const int dy = turn / (OWN_QUADS * PLANE) / 2, dx = turn / (OWN_QUADS * PLANE) % 2;
    float4 lines[3];
    UNROLL for (int i = 0; i < 3; ++i) {
      local const float4* m = staged + (4 * (dy + i) + dx) * OWN_QUADS * PLANE + slot;
      lines[i] = m[0] + (dx ? -1.0f : 1.0f) * (m[OWN_QUADS * PLANE] + m[2 * OWN_QUADS * PLANE]);
    }
    const int block = first_row + ROW_OF(slot % PLANE, slot / PLANE);
    const int column = first_column + COLUMN_OF(slot % PLANE, slot / PLANE);
    TAKE_BLOCK(block);
    if (block < BLOCKS && column < CHANNELS && y + dy < OUT_HEIGHT && x + dx < OUT_WIDTH) {
      EMIT(lines[0] + (dy ? -1.0f : 1.0f) * (lines[1] + lines[2]),
           batch * ROWS + (image * OUT_HEIGHT + y + dy) * OUT_WIDTH + x + dx, column);
    }
  }
}
