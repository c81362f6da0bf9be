// Merges groups of sorted runs. An item counts the candidates that precede its own, with a binary
// search in each other run, and that count is its place in the result.

#include "output.cl"

GIVEN type Key;
GIVEN bool is_number(Key key);
GIVEN int descending(PARAMS);
GIVEN Key load_key(PARAMS, int at);
// Where a candidate's key lies in its row. `at` counts all candidates, and `i` those of the row.
GIVEN int position_of(PARAMS, int at, int i);

GIVEN int item_count(PARAMS);
GIVEN int keys_per_row(PARAMS);
GIVEN Divisor candidates_per_row(PARAMS);
GIVEN int results_per_row(PARAMS);
GIVEN Divisor run_length(PARAMS);
GIVEN Divisor group_length(PARAMS);
GIVEN int kept_per_group(PARAMS);

INLINE bool precedes(PARAMS, Key a, Key b) {
  return is_number(b) ? (descending(ARGS) ? a > b : a < b) : is_number(a);
}

KERNEL {
  const int id = get_global_id(0);
  if (id >= item_count(ARGS)) return;
  const Divisor candidates = candidates_per_row(ARGS);
  const Divisor run = run_length(ARGS);
  const int kept = kept_per_group(ARGS);
  const int row = divide(id, candidates);
  const int row_start = row * candidates.value;
  const int keys = row * keys_per_row(ARGS);
  const int own = id - row_start;
  const int own_run = divide(own, run) * run.value;
  const int group = divide(own, group_length(ARGS));
  const int group_start = group * group_length(ARGS).value;
  const int group_end = min(group_start + group_length(ARGS).value, candidates.value);

  const int position = position_of(ARGS, id, own);
  const Key key = load_key(ARGS, keys + position);
  int rank = own - own_run;
  for (int start = group_start; start < group_end && rank < kept; start += run.value) {
    if (start == own_run) continue;
    int first = start;
    for (int end = min(start + min(run.value, kept - rank), group_end); first < end;) {
      const int middle = (first + end) >> 1;
      const Key other = load_key(ARGS, keys + position_of(ARGS, row_start + middle, middle));
      // The earlier run wins a tie.
      if (start < own_run ? !precedes(ARGS, key, other) : precedes(ARGS, other, key)) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    rank += first - start;
  }
  if (rank < kept) {
    finish(ARGS, (Result)position, row * results_per_row(ARGS) + group * kept + rank, 0);
  }
}
