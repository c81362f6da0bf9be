// What the attention kernels share: which ROWS queries a group takes, which keys they see, and how
// their results are finished.
//
// A stack is one head of keys in one batch. Its rows are the queries of the SHARING heads that read
// it, query by query.

GIVEN int SHARING;
GIVEN Divisor groups_per_stack(PARAMS);
GIVEN Divisor stacks_per_batch(PARAMS);
GIVEN int query_count(PARAMS);

GIVEN int query_offset(PARAMS, int batch, int head, int query);
GIVEN int key_offset(PARAMS, int batch, int shared_head, int key);
GIVEN int value_offset(PARAMS, int batch, int shared_head, int key);
GIVEN float scale(PARAMS);
// The score after the cap and the masks.
GIVEN float adjusted(PARAMS, float score, int batch, int head, int query, int key);
// The keys outside these bounds have no weight.
GIVEN int first_key(PARAMS, int batch, int head, int query);
GIVEN int end_key(PARAMS, int batch, int head, int query);
GIVEN float hidden_score(PARAMS);
GIVEN int zeroes_nan(PARAMS);
// Tells the guard of a score's size, by which the relative errors of queries and keys grow.
GIVEN void watch_gain(PARAMS, float gain);

typedef struct {
  int batch, shared_head, first_row;
} Tile;

INLINE Tile own_tile(PARAMS) {
  const int group = get_group_id(0);
  const int stack = divide(group, groups_per_stack(ARGS));
  const int batch = divide(stack, stacks_per_batch(ARGS));
  return (Tile){batch, stack - batch * stacks_per_batch(ARGS).value,
                ROWS * (group - stack * groups_per_stack(ARGS).value)};
}

// Spare rows repeat the last query.
INLINE int query_of(PARAMS, Tile tile, int row) {
  return min((int)((uint)(tile.first_row + row) / SHARING), query_count(ARGS) - 1);
}
INLINE int head_of(Tile tile, int row) {
  return tile.shared_head * SHARING + (uint)(tile.first_row + row) % SHARING;
}
#define PLACE(tile, row) tile.batch, head_of(tile, row), query_of(ARGS, tile, row)

INLINE int first_key_of(PARAMS, Tile tile) {
  int first = first_key(ARGS, PLACE(tile, 0));
  UNROLL_BY(1) for (int row = 1; row < ROWS; ++row) first = min(first, first_key(ARGS, PLACE(tile, row)));
  return first;
}

INLINE int end_key_of(PARAMS, Tile tile) {
  int end = end_key(ARGS, PLACE(tile, 0));
  UNROLL_BY(1) for (int row = 1; row < ROWS; ++row) end = max(end, end_key(ARGS, PLACE(tile, row)));
  return end;
}

// `sum` is of the weighted values, `largest` of the scores, and `total` of the weights.
INLINE void finish_query(PARAMS, Tile tile, int row, int channel, float4 sum, float largest,
                         float total) {
  if (tile.first_row + row >= SHARING * query_count(ARGS)) return;
  const bool is_zero = (largest <= hidden_score(ARGS) && !isnan(total)) ||
                       (zeroes_nan(ARGS) && !(total > 0));
  const int head = tile.batch * stacks_per_batch(ARGS).value * SHARING + head_of(tile, row);
  finish(ARGS, is_zero ? (float4)0 : sum / total,
         head * query_count(ARGS) + query_of(ARGS, tile, row), channel);
}
