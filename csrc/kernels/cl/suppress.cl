// A work group walks down one row's boxes from the best, with a box for each item. In each step the
// first box that is still alive is kept, and those that overlap it die.

#include "output.cl"

GIVEN int ROOM;
GIVEN int box_count(PARAMS);
GIVEN int most_kept(PARAMS);
GIVEN float least_score(PARAMS);
GIVEN float most_overlap(PARAMS);
GIVEN float4 load_box(PARAMS, int box, int channel);
GIVEN float load_score(PARAMS, int at);
GIVEN int sorted_box(PARAMS, int at);

INLINE bool overlap(PARAMS, float4 a, float4 b) {
#pragma OPENCL FP_CONTRACT OFF
  const float2 sides_a = a.hi - a.lo, sides_b = b.hi - b.lo;
  const float2 sides = fmax(fmin(a.hi, b.hi) - fmax(a.lo, b.lo), 0.0f);
  const float area_a = sides_a.x * sides_a.y, area_b = sides_b.x * sides_b.y;
  const float shared = sides.x * sides.y;
  return area_a > 0 && area_b > 0 &&
         divided((float4)shared, (float4)(area_a + area_b - shared)).x > most_overlap(ARGS);
}

INLINE bool is_candidate(PARAMS, int row_start, int i) {
  return i < box_count(ARGS) &&
         load_score(ARGS, row_start + sorted_box(ARGS, row_start + i)) >= least_score(ARGS);
}

KERNEL {
  local float4 kept[ROOM];
  local int first_alive;
  const int id = get_local_id(0);
  const int row_start = get_group_id(0) * box_count(ARGS);
  const int results = get_group_id(0) * most_kept(ARGS);

  int count = 0;
  int next = 0;
  int position = 0;
  float4 box = 0;
  bool alive = false;
  for (int winner = GROUP;
       count < most_kept(ARGS) && (winner < GROUP || is_candidate(ARGS, row_start, next));) {
    if (winner == GROUP) {
      alive = is_candidate(ARGS, row_start, next + id);
      position = alive ? sorted_box(ARGS, row_start + next + id) : 0;
      box = load_box(ARGS, position, 0);
      for (int i = 0; alive && i < count; ++i) alive = !overlap(ARGS, kept[i], box);
      next += GROUP;
    }
    if (id == 0) first_alive = GROUP;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (alive) atomic_min(&first_alive, id);
    barrier(CLK_LOCAL_MEM_FENCE);
    winner = first_alive;
    if (id == winner) {
      kept[count] = box;
      finish(ARGS, (Result)position, results + count, 0);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    alive = alive && id != winner && !overlap(ARGS, kept[count], box);
    count += winner < GROUP;
  }
  for (int i = count + id; i < most_kept(ARGS); i += GROUP) {
    finish(ARGS, (Result)(-1), results + i, 0);
  }
}
