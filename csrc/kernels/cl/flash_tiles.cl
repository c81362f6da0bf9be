// Attention for many queries, as two tiled matrix products with an online softmax between them. An
// item has TILE_ROWS queries. Of each block it scores TILE_KEYS keys for them, and then mixes all the
// block's values into its own channels. One buffer holds the keys and the values in turn, and
// whichever comes next waits in registers meanwhile.

GIVEN int TILE_ROWS;
GIVEN int TILE_KEYS;
GIVEN int KEY_ITEMS;
#define ROW_ITEMS (GROUP / KEY_ITEMS)
#define ROWS (TILE_ROWS * ROW_ITEMS)
#define BLOCK (TILE_KEYS * KEY_ITEMS)

#include "output.cl"
#include "queries.cl"

// Of a query, a key and a value alike.
GIVEN int QUADS;
GIVEN float4 load_query(PARAMS, int at, int channel);
GIVEN float4 load_key(PARAMS, int at, int channel);
GIVEN float4 load_value(PARAMS, int at, int channel);

#define OWN_QUADS ((QUADS + KEY_ITEMS - 1) / KEY_ITEMS)
// An odd number of quads from line to line spreads them over the banks.
#define PITCH (QUADS | 1)
#define WEIGHT_PITCH (BLOCK / 4 + 1)

// Neighbouring items differ in their row and then in their key, so that each vector that they load
// from local memory serves two of them.
INLINE int own_row(int i) {
  const uint id = get_local_id(0);
  return id / (2 * KEY_ITEMS) * 2 + id % 2 + i * ROW_ITEMS;
}
INLINE int own_column(int j) { return (uint)get_local_id(0) / 2 % KEY_ITEMS + j * KEY_ITEMS; }

#define FOR_ROWS(i) UNROLL for (int i = 0; i < TILE_ROWS; ++i)
#define FOR_KEYS(j) UNROLL for (int j = 0; j < TILE_KEYS; ++j)
#define FOR_QUADS(j) UNROLL for (int j = 0; j < OWN_QUADS; ++j)

// The group fetches a few whole lines of a block at a time.
#define LINES (GROUP / QUADS)
#define FETCHED ((BLOCK + LINES - 1) / LINES)
INLINE int fetched_line(int i) { return (uint)get_local_id(0) / QUADS + i * LINES; }
INLINE int fetched_quad(void) { return (uint)get_local_id(0) % QUADS; }
INLINE bool fetches(int i) {
  return (GROUP % QUADS == 0 || fetched_line(0) < LINES) &&
         ((i + 1) * LINES <= BLOCK || fetched_line(i) < BLOCK);
}

// Lines from `end` on are zeros.
INLINE void fetch(PARAMS, bool wants_keys, Tile tile, int first, int end, float4 fetched[FETCHED]) {
  UNROLL for (int i = 0; i < FETCHED; ++i) {
    const int key = first + fetched_line(i), channel = 4 * fetched_quad();
    fetched[i] = 0;
    if (key >= end || !fetches(i)) continue;
    fetched[i] = wants_keys
                     ? load_key(ARGS, key_offset(ARGS, tile.batch, tile.shared_head, key), channel)
                     : load_value(ARGS, value_offset(ARGS, tile.batch, tile.shared_head, key), channel);
  }
}

INLINE void share(const float4 fetched[FETCHED], local float4* block) {
  block += fetched_line(0) * PITCH + fetched_quad();
  UNROLL for (int i = 0; i < FETCHED; ++i) {
    if (fetches(i)) block[i * LINES * PITCH] = fetched[i];
  }
}

INLINE void multiply_keys(local const float4* queries, local const float4* keys,
                          float scores[TILE_ROWS][TILE_KEYS]) {
  FOR_ROWS(i) FOR_KEYS(j) scores[i][j] = 0;
  UNROLL_BY(4) for (int c = 0; c < QUADS; ++c) {
    float4 key[TILE_KEYS];
    FOR_KEYS(j) key[j] = keys[own_column(j) * PITCH + c];
    FOR_ROWS(i) {
      const float4 query = queries[own_row(i) * PITCH + c];
      FOR_KEYS(j) scores[i][j] += query.s0 * key[j].s0;
      FOR_KEYS(j) scores[i][j] += query.s1 * key[j].s1;
      FOR_KEYS(j) scores[i][j] += query.s2 * key[j].s2;
      FOR_KEYS(j) scores[i][j] += query.s3 * key[j].s3;
    }
  }
}

INLINE void mix_values(local const float4* weights, local const float4* values,
                       float4 sums[TILE_ROWS][OWN_QUADS]) {
  UNROLL_BY(4) for (int key = 0; key < BLOCK; key += 4) {
    float4 weight[TILE_ROWS];
    FOR_ROWS(i) weight[i] = weights[own_row(i) * WEIGHT_PITCH + key / 4];
    FOR_QUADS(j) {
      local const float4* value = values + key * PITCH + min(own_column(j), QUADS - 1);
      const float4 v0 = value[0], v1 = value[PITCH], v2 = value[2 * PITCH], v3 = value[3 * PITCH];
      FOR_ROWS(i) {
        sums[i][j] += weight[i].s0 * v0;
        sums[i][j] += weight[i].s1 * v1;
        sums[i][j] += weight[i].s2 * v2;
        sums[i][j] += weight[i].s3 * v3;
      }
    }
  }
}

// `parts` has a float for each row and each of its items.
INLINE void put_part(local float4* parts, int i, float part) {
  ((local float*)parts)[own_row(i) * KEY_ITEMS + own_column(0)] = part;
}

INLINE float across_row(bool maximum, local const float4* parts, int i) {
  parts += own_row(i) * (KEY_ITEMS / 4);
  float4 all = parts[0];
  UNROLL for (int j = 1; j < KEY_ITEMS / 4; ++j) all = maximum ? fmax(all, parts[j]) : all + parts[j];
  const float2 pair = maximum ? fmax(all.lo, all.hi) : all.lo + all.hi;
  return maximum ? fmax(pair.lo, pair.hi) : pair.lo + pair.hi;
}

KERNEL {
  local float4 queries[ROWS * PITCH], block[BLOCK * PITCH];
  local float4 weights[ROWS * WEIGHT_PITCH], parts[ROWS * KEY_ITEMS / 4];
  const Tile tile = own_tile(ARGS);
  const int begin = first_key_of(ARGS, tile), end = end_key_of(ARGS, tile);
  float4 fetched[FETCHED];
  fetch(ARGS, true, tile, begin, end, fetched);
  UNROLL_BY(4) for (uint i = get_local_id(0); i < ROWS * QUADS; i += GROUP) {
    const float4 query = load_query(ARGS, query_offset(ARGS, PLACE(tile, i / QUADS)), 4 * (i % QUADS));
    queries[i / QUADS * PITCH + i % QUADS] = scale(ARGS) * query;
  }

  float largest[TILE_ROWS], totals[TILE_ROWS], gain = 0;
  float4 sums[TILE_ROWS][OWN_QUADS];
  FOR_ROWS(i) {
    // Starting from a finite score keeps a block of hidden keys from making NaN.
    largest[i] = -FLT_MAX;
    totals[i] = 0;
    FOR_QUADS(j) sums[i][j] = 0;
  }
  UNROLL_BY(1) for (int first = begin; first < end; first += BLOCK) {
    share(fetched, block);
    barrier(CLK_LOCAL_MEM_FENCE);
    fetch(ARGS, false, tile, first, end, fetched);
    float scores[TILE_ROWS][TILE_KEYS];
    multiply_keys(queries, block, scores);
    FOR_ROWS(i) {
      float most = largest[i];
      FOR_KEYS(j) {
        const int key = first + own_column(j);
        gain = fmax(gain, fabs(scores[i][j]));
        const float score = adjusted(ARGS, scores[i][j], PLACE(tile, own_row(i)), min(key, end - 1));
        scores[i][j] = key < end ? score : -INFINITY;
        most = fmax(most, scores[i][j]);
      }
      put_part(parts, i, most);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    share(fetched, block);
    FOR_ROWS(i) {
      const float most = across_row(true, parts, i), decay = exp(largest[i] - most);
      largest[i] = most;
      totals[i] *= decay;
      FOR_QUADS(j) sums[i][j] *= decay;
      local float* line = (local float*)(weights + own_row(i) * WEIGHT_PITCH);
      FOR_KEYS(j) totals[i] += line[own_column(j)] = exp(scores[i][j] - most);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    fetch(ARGS, true, tile, first + BLOCK, end, fetched);
    mix_values(weights, block, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  watch_gain(ARGS, gain);

  FOR_ROWS(i) put_part(parts, i, totals[i]);
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_ROWS(i) {
    const float total = across_row(false, parts, i);
    FOR_QUADS(j) {
      if (own_column(j) < QUADS)
        finish_query(ARGS, tile, own_row(i), 4 * own_column(j), sums[i][j], largest[i], total);
    }
  }
}
