#include "kernels/effort.h"

#include <algorithm>
#include <cmath>

#include "graph/tensor.h"

namespace clpace {
namespace {

// In nanoseconds, rounded from non-negative least-squares fits to the tuner's measurements on an
// H100. kLaunch is less the profiling event, and kMultiply is the hardware's rate. Other GPUs are
// scaled by their units and waves alone, and left to the tuner beyond that.
constexpr double kLaunch = 4000;
// A compute unit's time for one warp.
constexpr double kMultiply = 0.125;
constexpr double kLoad = 1.3;
constexpr double kLocalLoad = 0.8;
constexpr double kWarpStart = 7;
constexpr double kMergedSum = 1.3;
// Its time for one element.
constexpr double kRead = 0.005;
constexpr double kWrite = 0.095;
// Waits that no other warp hides.
constexpr double kWaveWait = 320;
constexpr double kStepWait = 90;
constexpr double kLoadWait = 21;

}  // namespace

Effort Effort::flat(int64_t items, int quads, double loads) {
  Effort effort;
  effort.group_items = 128;
  effort.groups = ceil_div(items, effort.group_items);
  effort.sums = 4 * quads;
  effort.loads = loads;
  effort.registers = 40 + 16 * quads;
  return effort;
}

double Effort::nanoseconds_on(const DeviceFacts& device) const {
  const int64_t warp_items = device.family.wave;
  const double unit_groups = ceil_div(groups, device.compute_units);
  const double warps = unit_groups * ceil_div(group_items, warp_items);
  // A unit holds its filling at 128 registers an item, and at most four times that.
  const double resident_items = device.family.items_to_fill_unit * 128 / std::max(registers, 32.0);
  const double resident_groups = std::max(1.0, std::floor(resident_items / group_items));
  const double waves = std::ceil(unit_groups / resident_groups);

  const double step = kMultiply * multiplies + kLoad * loads + kLocalLoad * local_loads;
  const double warp = kWarpStart + steps * step + (split > 1 ? kMergedSum * sums : 0);
  const double group = kRead * group_reads + kWrite * sums * group_items / split;
  const double wave = kWaveWait + steps * (kStepWait + kLoadWait * loads);
  return kLaunch + warps * warp + unit_groups * group + waves * wave;
}

}  // namespace clpace
