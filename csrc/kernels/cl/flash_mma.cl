// Attention on NVIDIA's tensor cores: half products, float sums, and an online softmax in registers.
// A warp takes STRIPS strips of 16 queries. The group's SPLIT planes of warps share out each block of
// keys, and merge their results at the end. The values are copied to local memory while the keys are
// multiplied, and the next keys while the values are.

GIVEN int STRIPS;
GIVEN int WARP_KEYS;
GIVEN int SPLIT;
#define PLANE (GROUP / SPLIT)
#define ROWS (PLANE / 2 * STRIPS)
#define BLOCK (SPLIT * WARP_KEYS)

#include "output.cl"
#include "queries.cl"
#include "ptx.cl"

// Of a query, a key and a value alike, in vectors of eight halves.
GIVEN int VECTORS;
GIVEN global const uint4* queries_at(PARAMS, int vector);
GIVEN global const uint4* keys_at(PARAMS, int vector);
GIVEN global const uint4* values_at(PARAMS, int vector);
// Whether scores need more than their scale, which can otherwise wait for the exponential.
GIVEN int ADJUSTS;

// The spare vector in each line spreads the lines over the banks.
#define PITCH (VECTORS + 1)
#define RESULT_PITCH (2 * VECTORS + 2)

#define FOR_STRIPS(s) UNROLL for (int s = 0; s < STRIPS; ++s)
#define FOR_KEY_TILES(j) UNROLL for (int j = 0; j < WARP_KEYS / 8; ++j)
#define FOR_VECTORS(v) UNROLL for (int v = 0; v < VECTORS; ++v)

INLINE uint own_lane(void) { return (uint)get_local_id(0) % 32; }
INLINE int own_plane(void) { return (uint)get_local_id(0) / PLANE; }
// A lane has an upper and a lower row of each strip, and a float2 holds a number for both.
INLINE int upper_row(int strip) {
  return ((uint)get_local_id(0) % PLANE / 32 * STRIPS + strip) * 16 + own_lane() / 4;
}
INLINE float2 from_neighbour(float2 value, int bits) {
  return (float2)(from_other_lane(value.lo, bits), from_other_lane(value.hi, bits));
}

// A lane's part of a strip, which is laid out as `mma` wants it.
typedef struct {
  uint4 queries[VECTORS / 2];
  float4 scores[WARP_KEYS / 8];
  float4 sums[VECTORS];
  float2 largest, total;
} Strip;

// The group copies a few whole lines at a time. Those from `end` on are zeros.
#define LINES (GROUP / VECTORS)
INLINE void start_block(PARAMS, bool wants_keys, Tile tile, int first, int end, local uint4* block) {
  const int line = (uint)get_local_id(0) / VECTORS, vector = (uint)get_local_id(0) % VECTORS;
  block += line * PITCH + vector;
  UNROLL for (int i = 0; i < BLOCK; i += LINES) {
    if ((GROUP % VECTORS != 0 && line >= LINES) || (i + LINES > BLOCK && line + i >= BLOCK)) break;
    const int key = min(first + line + i, end - 1);
    global const uint4* from =
        wants_keys ? keys_at(ARGS, key_offset(ARGS, tile.batch, tile.shared_head, key) >> 3)
                   : values_at(ARGS, value_offset(ARGS, tile.batch, tile.shared_head, key) >> 3);
    start_copy(block + i * PITCH, from + vector, first + line + i >= end);
  }
  end_copy_batch();
}

INLINE void await_blocks(void) {
  AWAIT_COPIES(0);
  barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE global const uint* pairs_of_query(PARAMS, Tile tile, int row) {
  return (global const uint*)queries_at(ARGS, query_offset(ARGS, PLACE(tile, row)) >> 3) + own_lane() % 4;
}

INLINE void begin_strip(PARAMS, Tile tile, int s, Strip* strip) {
  global const uint* upper = pairs_of_query(ARGS, tile, upper_row(s));
  global const uint* lower = pairs_of_query(ARGS, tile, upper_row(s) + 8);
  UNROLL for (int d = 0; d < VECTORS / 2; ++d) {
    strip->queries[d] = (uint4)(upper[8 * d], lower[8 * d], upper[8 * d + 4], lower[8 * d + 4]);
  }
  FOR_VECTORS(v) strip->sums[v] = 0;
  // Starting from a finite score keeps a block of hidden keys from making NaN. No product of halves
  // is as low as the second.
  strip->largest = ADJUSTS ? -FLT_MAX : -0x1p64f;
  strip->total = 0;
}

INLINE void multiply_keys(local const uint4* keys, Strip strips[STRIPS]) {
  keys += (own_plane() * WARP_KEYS + own_lane() / 16 * 8 + own_lane() % 8) * PITCH + own_lane() / 8 % 2;
  FOR_STRIPS(s) FOR_KEY_TILES(j) strips[s].scores[j] = 0;
  UNROLL for (int d = 0; d < VECTORS / 2; ++d) {
    UNROLL for (int j = 0; j < WARP_KEYS / 8; j += 2) {
      const uint4 right = load_matrices(keys + 8 * j * PITCH + 2 * d);
      FOR_STRIPS(s) {
        strips[s].scores[j] = mma(strips[s].scores[j], strips[s].queries[d], right.lo);
        strips[s].scores[j + 1] = mma(strips[s].scores[j + 1], strips[s].queries[d], right.hi);
      }
    }
  }
}

INLINE float2 adjusted_pair(PARAMS, float2 products, Tile tile, int row, int key, int end, float* gain) {
  const float2 scores = scale(ARGS) * products;
  *gain = fmax(*gain, fmax(fabs(scores.lo), fabs(scores.hi)));
  return (float2)(adjusted(ARGS, scores.lo, PLACE(tile, row), min(key, end - 1)),
                  adjusted(ARGS, scores.hi, PLACE(tile, row), min(key + 1, end - 1)));
}

INLINE void adjust_scores(PARAMS, Tile tile, int s, int first, int end, Strip* strip, float* gain) {
  const int key = first + own_plane() * WARP_KEYS + own_lane() % 4 * 2;
#if ADJUSTS
  FOR_KEY_TILES(j) {
    const float4 products = strip->scores[j];
    strip->scores[j] =
        (float4)(adjusted_pair(ARGS, products.lo, tile, upper_row(s), key + 8 * j, end, gain),
                 adjusted_pair(ARGS, products.hi, tile, upper_row(s) + 8, key + 8 * j, end, gain));
  }
#endif
  if (first + BLOCK <= end) return;
  FOR_KEY_TILES(j) {
    const int4 is_spare = key + 8 * j + (int4)(0, 1, 0, 1) >= end;
    strip->scores[j] = select(strip->scores[j], (float4)-INFINITY, is_spare);
  }
}

// A masked score may be so large that only a difference can be multiplied.
INLINE float weight_of(PARAMS, float score, float largest) {
  const float factor = M_LOG2E_F * scale(ARGS);
  return quick_exp2(ADJUSTS ? (score - largest) * M_LOG2E_F : fma(score, factor, -largest * factor));
}

INLINE void rebase(PARAMS, Strip* strip, float2 largest) {
  const float2 fall = (strip->largest - largest) * (ADJUSTS ? M_LOG2E_F : M_LOG2E_F * scale(ARGS));
  const float2 decay = (float2)(quick_exp2(fall.lo), quick_exp2(fall.hi));
  strip->largest = largest;
  strip->total *= decay;
  FOR_VECTORS(v) strip->sums[v] *= decay.xxyy;
}

INLINE float2 largest_score(const Strip* strip) {
  float2 largest = strip->largest;
  FOR_KEY_TILES(j) largest = fmax(largest, fmax(strip->scores[j].even, strip->scores[j].odd));
  largest = fmax(largest, from_neighbour(largest, 1));
  return fmax(largest, from_neighbour(largest, 2));
}

// The sums of one product have the layout of the next one's left operand.
INLINE uint2 weigh(PARAMS, Strip* strip, int j) {
  const float4 scores = strip->scores[j];
  const float2 largest = strip->largest;
  const float4 weights =
      (float4)(weight_of(ARGS, scores.s0, largest.lo), weight_of(ARGS, scores.s1, largest.lo),
               weight_of(ARGS, scores.s2, largest.hi), weight_of(ARGS, scores.s3, largest.hi));
  strip->total += weights.even + weights.odd;
  return (uint2)(as_two_halves(weights.lo), as_two_halves(weights.hi));
}

INLINE void mix_values(PARAMS, local const uint4* values, Strip strips[STRIPS]) {
  values += (own_plane() * WARP_KEYS + own_lane() % 16) * PITCH + own_lane() / 16;
  UNROLL for (int j = 0; j < WARP_KEYS / 8; j += 2) {
    uint4 left[STRIPS];
    FOR_STRIPS(s) left[s] = (uint4)(weigh(ARGS, strips + s, j), weigh(ARGS, strips + s, j + 1));
    UNROLL for (int v = 0; v < VECTORS; v += 2) {
      const uint4 right = load_transposed(values + 8 * j * PITCH + v);
      FOR_STRIPS(s) {
        strips[s].sums[v] = mma(strips[s].sums[v], left[s], right.lo);
        strips[s].sums[v + 1] = mma(strips[s].sums[v + 1], left[s], right.hi);
      }
    }
  }
}

// A row of `results` has its sums, and then its largest score and its total. The planes add theirs
// in turn.
INLINE void merge_strip(PARAMS, int s, bool is_first, Strip* strip, local float4* results) {
  local float2* upper = (local float2*)(results + upper_row(s) * RESULT_PITCH) + own_lane() % 4;
  local float2* lower = upper + 16 * RESULT_PITCH;
  strip->total += from_neighbour(strip->total, 1);
  strip->total += from_neighbour(strip->total, 2);
  if (!is_first) {
    Strip earlier;
    FOR_VECTORS(v) earlier.sums[v] = (float4)(upper[4 * v], lower[4 * v]);
    const float4 summary = (float4)(upper[4 * VECTORS], lower[4 * VECTORS]);
    earlier.largest = summary.even;
    earlier.total = summary.odd;
    const float2 largest = fmax(earlier.largest, strip->largest);
    rebase(ARGS, &earlier, largest);
    rebase(ARGS, strip, largest);
    FOR_VECTORS(v) strip->sums[v] += earlier.sums[v];
    strip->total += earlier.total;
  }
  FOR_VECTORS(v) upper[4 * v] = strip->sums[v].lo, lower[4 * v] = strip->sums[v].hi;
  upper[4 * VECTORS] = (float2)(strip->largest.lo, strip->total.lo);
  lower[4 * VECTORS] = (float2)(strip->largest.hi, strip->total.hi);
}

KERNEL {
  local uint4 room[2 * BLOCK * PITCH > ROWS * RESULT_PITCH ? 2 * BLOCK * PITCH : ROWS * RESULT_PITCH];
  local uint4 *keys = room, *values = room + BLOCK * PITCH;
  const Tile tile = own_tile(ARGS);
  const int begin = first_key_of(ARGS, tile), end = end_key_of(ARGS, tile);
  if (begin < end) {
    start_block(ARGS, true, tile, begin, end, keys);
    start_block(ARGS, false, tile, begin, end, values);
  }
  Strip strips[STRIPS];
  FOR_STRIPS(s) begin_strip(ARGS, tile, s, strips + s);
  float gain = 0;

  UNROLL_BY(1) for (int first = begin; first < end; first += BLOCK) {
    await_blocks();
    if (first > begin) start_block(ARGS, false, tile, first, end, values);
    multiply_keys(keys, strips);
    FOR_STRIPS(s) {
      adjust_scores(ARGS, tile, s, first, end, strips + s, &gain);
      rebase(ARGS, strips + s, largest_score(strips + s));
    }
    await_blocks();
    if (first + BLOCK < end) start_block(ARGS, true, tile, first + BLOCK, end, keys);
    mix_values(ARGS, values, strips);
  }

  local float4* results = (local float4*)room;
  UNROLL_BY(1) for (int plane = 0; plane < SPLIT; ++plane) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (plane != own_plane()) continue;
    FOR_STRIPS(s) merge_strip(ARGS, s, plane == 0, strips + s, results);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < ROWS * 2 * VECTORS; i += GROUP) {
    const int row = i / (2 * VECTORS), column = i % (2 * VECTORS);
    const float2 summary = results[row * RESULT_PITCH + 2 * VECTORS].lo;
    // Without a mask, only the scores near a query's largest have any weight.
    if (!ADJUSTS) gain = fmax(gain, fabs(summary.lo * scale(ARGS)));
    finish_query(ARGS, tile, row, 4 * column, results[row * RESULT_PITCH + column],
                 summary.lo, summary.hi);
  }
  watch_gain(ARGS, gain);
}
