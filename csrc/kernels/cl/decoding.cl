// Attention for a single query, which takes as long as reading the keys and values does. A group is
// planes of LANES items. Each plane has an online softmax of its own over its share of the keys, and
// its items share out the channels. So all of a block's loads are in flight at once, and neighbouring
// items load neighbouring vectors.
//
// If the launch extends a cache, further groups of each stack copy one block each into it.

#define ROWS 1
typedef float Rows;
#include "output.cl"
#include "group.cl"
#include "queries.cl"

GIVEN int LANES;
GIVEN int OWN_KEYS;
GIVEN int DEPTH_QUADS;
GIVEN int VALUE_QUADS;
#define PLANES (GROUP / LANES)
#define BLOCK (PLANES * OWN_KEYS)
#define OWN_DEPTH ((DEPTH_QUADS + LANES - 1) / LANES)
#define OWN_VALUES ((VALUE_QUADS + LANES - 1) / LANES)

GIVEN float4 load_query(PARAMS, int at, int channel);
GIVEN float4 load_key(PARAMS, int batch, int shared_head, int key, int channel);
GIVEN float4 load_value(PARAMS, int batch, int shared_head, int key, int channel);
// The keys that are to be copied, and where they go.
GIVEN int EXTENDS_CACHE;
GIVEN int copied_keys(PARAMS);
GIVEN int copied_values(PARAMS);
GIVEN void store_key(PARAMS, float4 value, int at, int channel);
GIVEN void store_value(PARAMS, float4 value, int at, int channel);

INLINE int own_plane(void) { return (uint)own_id() / LANES; }
INLINE int own_key(int first, int i) { return first + own_plane() + i * PLANES; }
INLINE int own_quad(int j) { return (uint)own_id() % LANES + j * LANES; }

#define FOR_OWN(i, j, quads)                 \
  UNROLL for (int i = 0; i < OWN_KEYS; ++i) \
    UNROLL for (int j = 0; j < quads; ++j)
#define HAS_QUAD(j, quads) (quads % LANES == 0 || own_quad(j) < quads)

// An item's part of a block.
typedef struct {
  float4 keys[OWN_KEYS][OWN_DEPTH];
  float4 values[OWN_KEYS][OWN_VALUES];
} Share;

INLINE void load_share(PARAMS, Tile tile, int first, int keys, int values, Share* share) {
  FOR_OWN(i, j, OWN_DEPTH) {
    const int key = own_key(first, i);
    share->keys[i][j] = key < keys && HAS_QUAD(j, DEPTH_QUADS)
                            ? load_key(ARGS, tile.batch, tile.shared_head, key, 4 * own_quad(j))
                            : 0;
  }
  FOR_OWN(i, j, OWN_VALUES) {
    const int key = own_key(first, i);
    share->values[i][j] = key < values && HAS_QUAD(j, VALUE_QUADS)
                              ? load_value(ARGS, tile.batch, tile.shared_head, key, 4 * own_quad(j))
                              : 0;
  }
}

INLINE void copy_block(PARAMS, Tile tile, int first) {
  Share share;
  load_share(ARGS, tile, first, copied_keys(ARGS), copied_values(ARGS), &share);
  FOR_OWN(i, j, OWN_DEPTH) {
    const int key = own_key(first, i), at = key_offset(ARGS, tile.batch, tile.shared_head, key);
    if (key < copied_keys(ARGS) && HAS_QUAD(j, DEPTH_QUADS))
      store_key(ARGS, share.keys[i][j], at, 4 * own_quad(j));
  }
  FOR_OWN(i, j, OWN_VALUES) {
    const int key = own_key(first, i), at = value_offset(ARGS, tile.batch, tile.shared_head, key);
    if (key < copied_values(ARGS) && HAS_QUAD(j, VALUE_QUADS))
      store_value(ARGS, share.values[i][j], at, 4 * own_quad(j));
  }
}

// Gives each item of a plane the products of the query and the plane's keys.
INLINE void multiply_keys(const float4 query[OWN_DEPTH], const Share* share, SHARED float* parts,
                          float scores[OWN_KEYS]) {
  UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
    float4 products = 0;
    UNROLL for (int j = 0; j < OWN_DEPTH; ++j) products += query[j] * share->keys[i][j];
    parts[i * GROUP + own_id()] = (products.s0 + products.s1) + (products.s2 + products.s3);
  }
  WAIT_FOR_GROUP();
  UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
    scores[i] = 0;
    UNROLL for (int lane = 0; lane < LANES; ++lane) scores[i] += parts[own_key(0, i) * LANES + lane];
  }
  WAIT_FOR_GROUP();
}

typedef struct {
  float largest, total;
  float4 sums[OWN_VALUES];
} Softmax;

INLINE void rebase(Softmax* softmax, float largest) {
  const float decay = exp(softmax->largest - largest);
  softmax->largest = largest;
  softmax->total *= decay;
  UNROLL for (int j = 0; j < OWN_VALUES; ++j) softmax->sums[j] *= decay;
}

INLINE void mix_values(const float scores[OWN_KEYS], const Share* share, Softmax* softmax) {
  float largest = softmax->largest;
  UNROLL for (int i = 0; i < OWN_KEYS; ++i) largest = fmax(largest, scores[i]);
  rebase(softmax, largest);
  UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
    const float weight = exp(scores[i] - largest);
    softmax->total += weight;
    UNROLL for (int j = 0; j < OWN_VALUES; ++j) softmax->sums[j] += weight * share->values[i][j];
  }
}

// `numbers` has room for two floats a plane.
INLINE void merge_planes(PARAMS, Tile tile, Softmax* softmax, SHARED float4* sums,
                         SHARED float* numbers) {
  if (own_quad(0) == 0) numbers[own_plane()] = softmax->largest;
  WAIT_FOR_GROUP();
  float largest = softmax->largest;
  for (int plane = 0; plane < PLANES; ++plane) largest = fmax(largest, numbers[plane]);
  rebase(softmax, largest);
  if (own_quad(0) == 0) numbers[PLANES + own_plane()] = softmax->total;
  UNROLL for (int j = 0; j < OWN_VALUES; ++j) {
    if (HAS_QUAD(j, VALUE_QUADS)) sums[own_plane() * VALUE_QUADS + own_quad(j)] = softmax->sums[j];
  }
  WAIT_FOR_GROUP();
  for (int i = own_id(); i < VALUE_QUADS; i += GROUP) {
    float4 sum = 0;
    float total = 0;
    UNROLL_BY(8) for (int plane = 0; plane < PLANES; ++plane) {
      sum += sums[plane * VALUE_QUADS + i];
      total += numbers[PLANES + plane];
    }
    finish_query(ARGS, tile, 0, 4 * i, sum, largest, total);
  }
}

KERNEL {
  SHARED float4 sums[PLANES * VALUE_QUADS];
  SHARED float parts[OWN_KEYS * GROUP + 2] __attribute__((aligned(16)));
  const Tile tile = own_tile(ARGS);
  if (EXTENDS_CACHE && tile.first_row >= SHARING) {
    copy_block(ARGS, tile, (tile.first_row - SHARING) * BLOCK);
    return;
  }

  float4 query[OWN_DEPTH];
  UNROLL for (int j = 0; j < OWN_DEPTH; ++j) {
    const int at = query_offset(ARGS, PLACE(tile, 0));
    query[j] = HAS_QUAD(j, DEPTH_QUADS) ? load_query(ARGS, at, 4 * own_quad(j)) : 0;
  }
  // Starting from a finite score keeps a block of hidden keys from making NaN.
  Softmax softmax;
  softmax.largest = -FLT_MAX;
  softmax.total = 0;
  UNROLL for (int j = 0; j < OWN_VALUES; ++j) softmax.sums[j] = 0;
  float gain = 0;

  const int end = end_key_of(ARGS, tile);
  UNROLL_BY(1) for (int first = first_key_of(ARGS, tile); first < end; first += BLOCK) {
    Share share;
    load_share(ARGS, tile, first, end, end, &share);
    float scores[OWN_KEYS];
    multiply_keys(query, &share, parts, scores);
    UNROLL for (int i = 0; i < OWN_KEYS; ++i) {
      const int key = own_key(first, i);
      const float product = scale(ARGS) * scores[i];
      gain = fmax(gain, fabs(product));
      const float score = adjusted(ARGS, product, PLACE(tile, 0), min(key, end - 1));
      scores[i] = key < end ? score : -INFINITY;
    }
    mix_values(scores, &share, &softmax);
  }
  watch_gain(ARGS, gain);
  merge_planes(ARGS, tile, &softmax, sums, parts);
}
