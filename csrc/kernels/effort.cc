#include "kernels/effort.h"

#include <algorithm>
#include <cmath>

#include "graph/tensor.h"

namespace clpace {

Effort Effort::flat(int64_t items, int quads, double loads) {
  Effort effort;
  effort.group_items = 128;
  effort.groups = ceil_div(items, effort.group_items);
  effort.sums = 4 * quads;
  effort.loads = loads;
  effort.registers = 40 + 16 * quads;
  return effort;
}

Terms Effort::counts_on(const DeviceFacts& device) const {
  const int64_t warp_items = device.family.wave;
  const double unit_groups = ceil_div(groups, device.compute_units);
  const double warps = unit_groups * ceil_div(group_items, warp_items);
  // A unit holds its filling at 128 registers an item, and at most four times that.
  const double resident_items = device.family.items_to_fill_unit * 128 / std::max(registers, 32.0);
  const double resident_groups = std::max(1.0, std::floor(resident_items / group_items));
  const double waves = std::ceil(unit_groups / resident_groups);

  Terms counts{};
  counts[Term::kLaunch] = 1;
  counts[Term::kWarpStart] = warps;
  counts[Term::kMergedSum] = split > 1 ? warps * sums : 0;
  counts[Term::kWrite] = unit_groups * sums * group_items / split;
  counts[Term::kWaveWait] = waves;
  counts[Term::kFinishWait] = waves * finishing_rounds;
  counts[Term::kOperandWait] = has_tensor_operands ? waves * finishing_rounds : 0;
  counts[Term::kMultiply] = warps * steps * multiplies;
  counts[Term::kLoad] = warps * steps * loads;
  counts[Term::kLocalLoad] = warps * steps * local_loads;
  counts[Term::kStep] = warps * steps;
  counts[Term::kRead] = unit_groups * group_reads;
  counts[Term::kDistinctElement] = distinct_elements / device.compute_units;
  counts[Term::kStepWait] = waves * steps;
  counts[Term::kLoadWait] = waves * steps * loads;
  counts[Term::kMultiplyWait] = waves * steps * multiplies;
  counts[Term::kRingWait] = waves * steps / steps_ahead;
  return counts;
}

}  // namespace clpace
