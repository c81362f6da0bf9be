// Depthwise convolutions whose windows are too large for each item to fetch its own.
#include "kernels/effort.h"
#include "kernels/variant.h"
#include "kernels/window.h"

namespace clpace {
namespace {

constexpr int kSide = 8;

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!is_depthwise(task) || window_taps(task) <= 9) return;
  const op::Conv& conv = *task.as<op::Conv>();
  const auto [down, across] = conv.window;
  if (conv.depth || down.dilation > 1 || across.dilation > 1 || down.stride != across.stride ||
      std::max(down.size, across.size) > 13 || down.stride > 2) {
    return;
  }
  const DeviceFacts& device = target.device;
  const Shape& out = task.output.shape();
  const int64_t reach = (kSide - 1) * down.stride;
  const int64_t tiles = (out[0] * ceil_div(out[1], kSide) * ceil_div(out[2], kSide)).value();
  for (const int quads : {4, 8, 2}) {
    for (const int columns : {2, 4, 1}) {
      const int crew = kSide * kSide / columns;
      const int64_t turns = ceil_div((reach + down.size) * (reach + across.size), crew) +
                            ceil_div(window_taps(task), crew);
      const int group = crew * quads;
      if (group > device.max_group_size || 16 * turns * group > device.local_memory_bytes) continue;
      Effort effort = Effort::flat(0, columns, static_cast<double>(turns));
      effort.group_items = group;
      effort.groups = tiles * ceil_div(out[3].value(), int64_t{4} * quads);
      effort.multiplies = effort.sums * window_taps(task);
      effort.local_loads = down.size * (2 * across.size + (columns - 1) * across.stride);
      const Footprint footprint{group, 24 + 4 * static_cast<int>(turns + columns), 4 * columns};
      const bool awaits_tuning = local_memory_handicap(device) > 1;
      choices.push_back(
          {&variant, {quads, columns}, effort.nanoseconds_on(device), footprint, awaits_tuning});
    }
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Shape& out = task.output.shape();
  const int64_t quads = parameters[0];
  const int columns = parameters[1];
  const Size down = ceil_div(out[1], kSide);
  const Size across = ceil_div(out[2], kSide);
  KernelWriter writer(target);
  write_depthwise_window(writer, task, /*fixed_columns=*/true);
  writer.constant("SIDE", kSide);
  writer.constant("QUADS", quads);
  writer.constant("COLUMNS", columns);
  writer.constant("STEP", task.as<op::Conv>()->window[0].stride);
  writer.divisor("tiles_down", down);
  writer.divisor("tiles_across", across);
  writer.output(task);
  return std::move(writer).finish("depthwise_patch.cl", kSide * kSide / columns * quads,
                                  {out[0] * down * across, ceil_div(out[3], 4 * quads), 1});
}

}  // namespace

Variant patch_variant() { return {"patch", {"quads", "columns"}, offer, write}; }

}  // namespace clpace
