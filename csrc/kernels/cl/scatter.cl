// Each quad looks up the updates of its own row, and applies them in their order. So no two items
// write one place, and repeated indices give the same answer on every run.

#include "output.cl"
#include "quads.cl"

GIVEN int update_count(PARAMS);
// The updates' numbers in the order of their rows, and the row of each.
GIVEN int sorted_update(PARAMS, int i);
GIVEN int target_of(PARAMS, int update);
GIVEN Result load_data(PARAMS, int row, int channel);
GIVEN Result load_update(PARAMS, int update, int channel);
GIVEN Result combine(Result so_far, Result update);

KERNEL {
  if ((int)get_global_id(0) >= quad_count(ARGS)) return;
  const Place place = place_of(ARGS, get_global_id(0));

  int first = 0;
  for (int end = update_count(ARGS); first < end;) {
    const int middle = (first + end) >> 1;
    if (target_of(ARGS, sorted_update(ARGS, middle)) < place.row) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }

  Result result = load_data(ARGS, place.row, place.channel);
  for (int i = first; i < update_count(ARGS); ++i) {
    const int update = sorted_update(ARGS, i);
    if (target_of(ARGS, update) != place.row) break;
    result = combine(result, load_update(ARGS, update, place.channel));
  }
  finish(ARGS, result, place.row, place.channel);
}
