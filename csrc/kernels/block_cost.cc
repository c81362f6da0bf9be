#include "kernels/block_cost.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace clpace {
namespace {

// A group's work.
struct Counts {
  // Of all its warps: rows of a product's steps, quads added up in local memory, taps of a window,
  // and elementwise work.
  double row_steps = 0, totals = 0, taps = 0, elementwise = 0;
  double read_bytes = 0;
  // Of its busiest item: steps, jobs, rounds of loads, and quads added up.
  double step_waits = 0, job_waits = 0, load_waits = 0, total_waits = 0;
};

// In nanoseconds, from a non-negative least-squares fit to 1,573 trials on an H200. Half of those
// are within 5% of it, and nine in ten within 15%.
constexpr Counts kPrices = {0.93, 10.5, 3.2, 1.3, 0.0015, 190, 180, 430, 3.5};
constexpr double kLaunch = 4000;
constexpr double kGroupStart = 450;

// As addends.cl and block_gather.cl have it.
constexpr int kLoadsAtOnce = 8;

class Counter {
 public:
  Counter(const BlockLayout& layout, const DeviceFacts& device)
      : group_(layout.group), wave_(device.family.wave) {}

  // Jobs that each add up so many quads of local memory, and then work on the sum.
  void pass(int64_t jobs, int64_t totals, double work = 0) {
    counts.totals += warps(jobs) * totals;
    counts.elementwise += warps(jobs) * work;
    counts.job_waits += turns(jobs);
    counts.total_waits += turns(jobs) * totals;
  }

  void load(int64_t jobs, int64_t quads) {
    pass(jobs, 0);
    counts.read_bytes += 16.0 * jobs * quads;
    counts.load_waits += turns(jobs) * ceil_div(quads, kLoadsAtOnce);
  }

  void multiply(const BlockLayout::Product& product, double work) {
    pass(product.jobs(), 0);
    // Loading a step's weights takes as long as four rows do.
    counts.row_steps += warps(product.jobs()) * product.part * (product.strip_rows + 4);
    counts.read_bytes += 64.0 * product.steps * product.quads;
    counts.step_waits += turns(product.jobs()) * product.part;
    pass(product.rows * product.quads, product.planes, work);
  }

  void mix(int64_t jobs, int64_t taps, double work) {
    pass(jobs, 0, work);
    counts.taps += warps(jobs) * taps;
  }

  Counts counts;

 private:
  double warps(int64_t jobs) const { return ceil_div(jobs, wave_); }
  double turns(int64_t jobs) const { return ceil_div(jobs, group_); }

  int group_;
  int wave_;
};

Counts count(const BlockSizes& sizes, const BlockLayout& layout, const DeviceFacts& device) {
  Counter counter(layout, device);
  const int64_t tile_quads = layout.tile.area() * layout.slice_quads;
  if (sizes.gathers) {
    const int64_t planes = layout.gathering_planes;
    counter.load(planes * layout.input_quads, ceil_div(sizes.addends, planes));
    counter.pass(layout.input_quads, planes);
  } else {
    counter.load(layout.input.area() * layout.input_quads, sizes.addends);
  }
  if (sizes.expands) counter.multiply(layout.expansion, sizes.expansion_work);
  if (sizes.mixes && sizes.gathers) {
    counter.load(tile_quads, 1);
  } else if (sizes.mixes) {
    counter.mix(tile_quads, sizes.window[0].size * sizes.window[1].size, sizes.mixture_work);
  }
  if (sizes.averages && sizes.projects) counter.pass(tile_quads, 1);
  if (sizes.averages) counter.pass(layout.slice_quads, layout.tile.area());
  if (sizes.projects) counter.multiply(layout.projection, 0);
  return counter.counts;
}

double groups_per_unit(const BlockSizes& sizes, const BlockLayout& layout,
                       const DeviceFacts& device) {
  return ceil_div(sizes.images * layout.tiles.area() * layout.slices, device.compute_units);
}

// Supposes that the reader's groups are like the block's own, and that each reads a halo.
double cost_to_reader(const BlockSizes& sizes, const BlockLayout& layout,
                      const DeviceFacts& device) {
  int64_t quads = std::min(layout.tile.height + 2, sizes.tiled.height) *
                  std::min(layout.tile.width + 2, sizes.tiled.width) * sizes.output_quads;
  int64_t planes = sizes.projects ? layout.slices - 1 : 0;
  if (sizes.averages) {
    quads = sizes.projects ? sizes.output_quads : sizes.hidden_quads;
    planes = layout.tiles.area() * (sizes.projects ? layout.slices : 1);
  }
  const double waits = sizes.averages ? 1.0 * quads * planes / (kLoadsAtOnce * layout.group)
                                      : ceil_div(quads, layout.group) * 1.0 * planes / kLoadsAtOnce;
  return groups_per_unit(sizes, layout, device) *
         (kPrices.read_bytes * 16 * quads * planes + kPrices.load_waits * waits);
}

// Each gives parts of nearly equal length.
std::vector<int> even_sizes(int64_t whole, std::initializer_list<int> wishes) {
  std::vector<int> sizes;
  for (const int wish : wishes)
    sizes.push_back(static_cast<int>(ceil_div(whole, ceil_div(whole, wish))));
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

}  // namespace

int usual_block_group(const DeviceFacts& device) {
  const int most = device.type == DeviceFacts::Type::kCpu ? 64 : 512;
  return std::min({most, device.max_group_size, device.family.group_size});
}

Footprint block_footprint(int group, int strip_rows) {
  return {group, 48 + 6 * strip_rows, 4 * strip_rows};
}

std::vector<Cut> cuts_of(const BlockSizes& sizes, int slices) {
  const std::vector<int> heights = even_sizes(sizes.tiled.height, {1, 2, 3, 4, 5, 7, 10, 14});
  const std::vector<int> widths = even_sizes(sizes.tiled.width, {1, 2, 3, 4, 5, 7, 10, 14, 28, 64});
  std::vector<Cut> cuts;
  for (const int height : heights) {
    for (const int width : widths) {
      // A tall tile is no better than a wide one, unless the image is narrow.
      if (width >= height || width == widths.back()) cuts.push_back({slices, height, width});
    }
  }
  return cuts;
}

double block_cost(const BlockSizes& sizes, const BlockLayout& layout, const DeviceFacts& device) {
  const Counts it = count(sizes, layout, device);
  const Counts& price = kPrices;
  const double work = it.row_steps * price.row_steps + it.totals * price.totals +
                      it.taps * price.taps + it.elementwise * price.elementwise +
                      it.read_bytes * price.read_bytes;
  const double waits = kGroupStart + it.step_waits * price.step_waits +
                       it.job_waits * price.job_waits + it.load_waits * price.load_waits +
                       it.total_waits * price.total_waits;
  // A group that is larger than a unit holds takes it several turns.
  const double turns = std::max(1.0, 1.0 * layout.group / device.family.items_to_fill_unit);
  return kLaunch + groups_per_unit(sizes, layout, device) * (work + turns * waits) *
                       local_memory_handicap(device);
}

std::vector<CostedCut> costed_cuts(const Task& block, const Target& target) {
  // A launch's second and third dimensions may be no larger.
  constexpr int64_t kMostImages = 65535;
  const DeviceFacts& device = target.device;
  const BlockSizes sizes(Chain::of(block));
  if (sizes.images > kMostImages) return {};
  const int64_t plane_elements = sizes.images * sizes.tiled.area() * 4 * sizes.output_quads;
  const int64_t most_elements = std::min(kMaxElements, device.max_allocation_bytes / 4);
  std::vector<CostedCut> all;
  int previous = 0;
  for (const int wish : {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 128}) {
    const auto slices =
        static_cast<int>(ceil_div(sizes.hidden_quads, ceil_div(sizes.hidden_quads, wish)));
    if (std::exchange(previous, slices) == slices) continue;
    if (slices * plane_elements > most_elements) break;
    CostedCut best{{}, INFINITY};
    for (const Cut& cut : cuts_of(sizes, slices)) {
      const BlockLayout layout(sizes, cut, usual_block_group(device), kUsualStripRows, device);
      if (!layout.fits) continue;
      const double cost = block_cost(sizes, layout, device) + cost_to_reader(sizes, layout, device);
      if (cost < best.cost) best = {cut, cost};
    }
    if (std::isfinite(best.cost)) all.push_back(best);
  }
  return all;
}

}  // namespace clpace
