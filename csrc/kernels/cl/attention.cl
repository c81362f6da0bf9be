// Attention with an online softmax. A group takes ROWS queries that share their keys, and walks
// through the keys in blocks. Each item scores a few keys of a block, and then the group mixes the
// block's values. Whenever a query's largest score grows, its sums so far shrink to match.
//
// Items share out keys and channels, never queries. So one query keeps a group as busy as many do,
// and an item's registers do not grow with the size of a head.

#include "output.cl"
#include "mixing.cl"
#include "queries.cl"

GIVEN int DEPTH_QUADS;
GIVEN int OWN_KEYS;
#define BLOCK (GROUP * OWN_KEYS)

GIVEN float4 load_query(PARAMS, int at, int channel);
GIVEN float4 load_key(PARAMS, int at, int channel);

INLINE int own_key(int i) { return own_id() + i * GROUP; }

INLINE void share_queries(PARAMS, Tile tile, SHARED Rows* queries) {
  for (int i = own_id(); i < ROWS * DEPTH_QUADS; i += GROUP) {
    const int row = (uint)i % ROWS, channel = 4 * ((uint)i / ROWS);
    const float4 value = load_query(ARGS, query_offset(ARGS, PLACE(tile, row)), channel);
    put_quad(queries, row, channel, scale(ARGS) * value);
  }
}

// Writes the products of the item's keys into the block. Those from `end` on repeat the last one.
INLINE void multiply_keys(PARAMS, Tile tile, SHARED const Rows* queries, int first, int end,
                          SHARED Rows* block) {
  Rows scores[OWN_KEYS];
  int at[OWN_KEYS];
  UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
    scores[i] = 0;
    at[i] = key_offset(ARGS, tile.batch, tile.shared_head, min(first + own_key(i), end - 1));
  }
  UNROLL_BY(2) for (int c = 0; c < 4 * DEPTH_QUADS; c += 4) {
    const Rows q0 = queries[c], q1 = queries[c + 1], q2 = queries[c + 2], q3 = queries[c + 3];
    UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
      const float4 key = load_key(ARGS, at[i], c);
      scores[i] += q0 * key.s0;
      scores[i] += q1 * key.s1;
      scores[i] += q2 * key.s2;
      scores[i] += q3 * key.s3;
    }
  }
  UNROLL for (int i = 0; i < OWN_KEYS; ++i) block[own_key(i)] = scores[i];
}

// Turns those products into scores, and returns the size of the largest product.
INLINE float adjust_scores(PARAMS, Tile tile, int first, int end, SHARED Rows* block) {
  float gain = 0;
  UNROLL_BY(1) for (int i = 0; i < OWN_KEYS; ++i) {
    const int key = first + own_key(i);
    SHARED float* scores = (SHARED float*)(block + own_key(i));
    if (key >= end) {
      block[own_key(i)] = -INFINITY;
      continue;
    }
    UNROLL for (int row = 0; row < ROWS; ++row) {
      gain = fmax(gain, fabs(scores[row]));
      scores[row] = adjusted(ARGS, scores[row], PLACE(tile, row), key);
    }
  }
  return gain;
}

// `summary` holds the largest scores, and then the sums of the weights.
INLINE void finish_rows(PARAMS, Tile tile, SHARED const Rows* sums, SHARED const Rows* summary) {
  for (int i = own_id(); i < ROWS * LINE_QUADS; i += GROUP) {
    const int row = (uint)i / LINE_QUADS, channel = 4 * ((uint)i % LINE_QUADS);
    SHARED const float* numbers = (SHARED const float*)summary + row;
    finish_query(ARGS, tile, row, channel, mixed_quad(sums, row, channel), numbers[0], numbers[ROWS]);
  }
}

KERNEL {
  SHARED Rows queries[4 * DEPTH_QUADS];
  SHARED Rows block[BLOCK > SHARED_SUMS ? BLOCK : SHARED_SUMS];
  SHARED Rows parts[PARTS];
  const Tile tile = own_tile(ARGS);
  share_queries(ARGS, tile, queries);
  const int begin = first_key_of(ARGS, tile), end = end_key_of(ARGS, tile);

  // Starting from a finite score keeps a block of hidden keys from making NaN.
  Rows largest = -FLT_MAX;
  Rows total = 0;
  Rows sums[4 * OWN_QUADS];
  clear_sums(sums);
  float gain = 0;
  WAIT_FOR_GROUP();
  UNROLL_BY(1) for (int first = begin; first < end; first += BLOCK) {
    multiply_keys(ARGS, tile, queries, first, end, block);
    gain = fmax(gain, adjust_scores(ARGS, tile, first, end, block));
    const Rows earlier = largest;
    for (int i = 0; i < OWN_KEYS; ++i) largest = fmax(largest, block[own_key(i)]);
    largest = across_group(true, largest, parts);

    const Rows decay = exp(earlier - largest);
    total *= decay;
    UNROLL_BY(1) for (int i = 0; i < OWN_KEYS; ++i) {
      total += block[own_key(i)] = exp(block[own_key(i)] - largest);
    }
    WAIT_FOR_GROUP();
    mix_lines(ARGS, sums, decay, block, value_offset(ARGS, tile.batch, tile.shared_head, first),
              min(BLOCK, end - first));
    WAIT_FOR_GROUP();
  }
  watch_gain(ARGS, gain);

  share_sums(sums, block);
  total = across_group(false, total, parts);
  if (own_id() == 0) queries[0] = largest, queries[1] = total;
  WAIT_FOR_GROUP();
  finish_rows(ARGS, tile, block, queries);
}
