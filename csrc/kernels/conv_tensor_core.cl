// NVIDIA's tensor cores: half products, float sums. Each warp of 32 items takes a tile, and its
// operands go straight from global memory to registers.
//
// mma.m16n8k16 wants, from lane 4g + t, four depths of rows g and g + 8 and of column g, and gives it
// columns 2t and 2t + 1 of those rows. Which depths and columns these stand for is our choice: a lane
// takes eight adjacent depths for two instructions, and two instructions give it one quad.

#define ROW_BLOCKS (TILE_ROWS / 16)
#define COLUMN_BLOCKS (TILE_COLUMNS / 16)
#define OWN_QUADS (2 * ROW_BLOCKS * COLUMN_BLOCKS)
#define OWN_QUAD(j) sums[(j) / COLUMN_BLOCKS][(j) % COLUMN_BLOCKS]
#define ROW_OF(item, j) \
  ((item) / 32 / COLUMN_ITEMS * TILE_ROWS + (j) / COLUMN_BLOCKS * 8 + (item) % 32 / 4)
#define COLUMN_OF(item, j) \
  ((item) / 32 % COLUMN_ITEMS * TILE_COLUMNS + (j) % COLUMN_BLOCKS * 16 + (item) % 4 * 4)

#define MMA(upper, lower, first, second, a_upper, a_lower, b)                               \
  {                                                                                         \
    float c0 = upper.first, c1 = upper.second, c2 = lower.first, c3 = lower.second;         \
    const uint2 au = a_upper, al = a_lower, bb = b;                                         \
    __asm__ __volatile__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "                                \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                   \
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                                            \
        : "r"(au.x), "r"(al.x), "r"(au.y), "r"(al.y), "r"(bb.x), "r"(bb.y));                \
    upper.first = c0, upper.second = c1, lower.first = c2, lower.second = c3;               \
  }

// Quads are numbered through all the taps. Those that the group does not need read as zero.
#define FIND_QUAD(quad)                                          \
  const int tap = TAPS > 1 ? DIV(quad, TAP_QUADS) : 0;           \
  const int channel = 4 * ((quad) - tap * TAP_QUADS);            \
  const bool needed = (quad) >= begin && (quad) < end

KERNEL {
  TAKE_TILE;
  const int steps = (TAPS * TAP_QUADS + 7) / 8;
  const int begin = FIRST_TAP * TAP_QUADS;
  const int end = END_TAP * TAP_QUADS;
  global const uint4* panel =
      weights + (panel_number * COLUMN_ITEMS + item / 32 % COLUMN_ITEMS) * steps * (COLUMN_BLOCKS * 64) +
      item % 32;

  int3 pixels[2 * ROW_BLOCKS];
  float4 sums[2 * ROW_BLOCKS][COLUMN_BLOCKS];
  UNROLL for (int i = 0; i < 2 * ROW_BLOCKS; ++i) {
    FIND_PIXEL(pixels[i], batch, first_row + ROW_OF(item, i * COLUMN_BLOCKS));
    UNROLL for (int j = 0; j < COLUMN_BLOCKS; ++j) sums[i][j] = 0;
  }

  // All the loads of AHEAD steps are in flight before the first is used.
  _Pragma("unroll 1") for (int first = begin / 8 + part; 8 * first < end; first += AHEAD * SPLIT) {
    uint4 a[AHEAD][2 * ROW_BLOCKS];
    uint4 b[AHEAD][2 * COLUMN_BLOCKS];
    UNROLL for (int s = 0; s < AHEAD; ++s) {
      const int step = first + s * SPLIT;
      UNROLL for (int j = 0; j < 2 * COLUMN_BLOCKS; ++j) {
        b[s][j] = 0;
        if (s == 0 || 8 * step < end) b[s][j] = panel[(step * 2 * COLUMN_BLOCKS + j) * 32];
      }
#if WIDE_LOADS
      FIND_QUAD(8 * step + item % 4 * 2);
      UNROLL for (int i = 0; i < 2 * ROW_BLOCKS; ++i) {
        const int at = FIND_TAP(pixels[i], tap);
        a[s][i] = 0;
        if (needed && at != OUTSIDE) a[s][i] = *(global const uint4*)&in_raw(at, channel);
      }
#else
      UNROLL for (int side = 0; side < 2; ++side) {
        FIND_QUAD(8 * step + item % 4 * 2 + side);
        UNROLL for (int i = 0; i < 2 * ROW_BLOCKS; ++i) {
          const int at = FIND_TAP(pixels[i], tap);
          const uint2 halves = as_uint2(narrow4(needed ? TAP_QUAD(at, channel) : (float4)0));
          if (side == 0) a[s][i].lo = halves; else a[s][i].hi = halves;
        }
      }
#endif
    }
    UNROLL for (int s = 0; s < AHEAD; ++s) {
      UNROLL for (int i = 0; i < 2 * ROW_BLOCKS; i += 2) {
        UNROLL for (int j = 0; j < COLUMN_BLOCKS; ++j) {
          MMA(sums[i][j], sums[i + 1][j], s0, s1, a[s][i].lo, a[s][i + 1].lo, b[s][2 * j].lo);
          MMA(sums[i][j], sums[i + 1][j], s2, s3, a[s][i].lo, a[s][i + 1].lo, b[s][2 * j + 1].lo);
          MMA(sums[i][j], sums[i + 1][j], s0, s1, a[s][i].hi, a[s][i + 1].hi, b[s][2 * j].hi);
          MMA(sums[i][j], sums[i + 1][j], s2, s3, a[s][i].hi, a[s][i + 1].hi, b[s][2 * j + 1].hi);
        }
      }
    }
  }
  local float4 parts[SPLIT > 1 ? GROUP * OWN_QUADS : 1];
  FINISH_TILE(parts);
}
