// LANES items share each quad of the output, and combine their parts through local memory.

#include "output.cl"
#include "quads.cl"

GIVEN int LANES;
// Whether those items should be neighbours, because the elements that they read are.
GIVEN int LANES_ADJACENT;
// Element i of a row's reduction lies at the sum of the two offsets.
GIVEN int element_count(PARAMS);
GIVEN int row_offset(PARAMS, int row);
GIVEN int element_offset(PARAMS, int i);
GIVEN float4 load_input(PARAMS, int at, int channel);

// What is reduced: reduce_values.cl or reduce_positions.cl. Each defines
//   Partial                                   what is known of some of the elements
//   Partial of_nothing(void)
//   Partial of_element(float4 value, int i)
//   Partial combine(Partial a, Partial b)
//   Result result_of(Partial all, int count)
GIVEN file reduction;

#define SLOTS (GROUP / LANES)
// Summing in blocks keeps the rounding error of a long sum small.
#define BLOCK (256 * LANES)

KERNEL {
  const int id = get_local_id(0);
  const int lane = LANES_ADJACENT ? id % LANES : id / SLOTS;
  const int index = get_group_id(0) * SLOTS + (LANES_ADJACENT ? id / LANES : id % SLOTS);
  const Place place = place_of(ARGS, index);
  const int count = element_count(ARGS);

  Partial own = of_nothing();
  if (index < quad_count(ARGS)) {
    const int at = row_offset(ARGS, place.row);
    for (int first = lane; first < count; first += BLOCK) {
      Partial block = of_nothing();
      const int end = min(first + BLOCK, count);
      UNROLL_BY(4) for (int i = first; i < end; i += LANES) {
        const float4 value = load_input(ARGS, at + element_offset(ARGS, i), place.channel);
        block = combine(block, of_element(value, i));
      }
      own = combine(own, block);
    }
  }

#if LANES > 1
  local Partial parts[GROUP];
  for (int reach = LANES / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) parts[id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < reach) own = combine(own, parts[id + reach * (LANES_ADJACENT ? 1 : SLOTS)]);
  }
#endif
  if (lane == 0 && index < quad_count(ARGS)) {
    finish(ARGS, result_of(own, count), place.row, place.channel);
  }
}
