// The attention kernel that runs anywhere. Lengths decide neither its source nor which of its
// choices is best, except that a single query gets its own.
#include "kernels/mixing.h"
#include "kernels/queries.h"

namespace clpace {
namespace {

// The keys that an item scores at once. Each load of a query then serves them all.
int own_keys(const Mixing& mixing) {
  if (mixing.group == 1) return 8;
  return mixing.rows == 1 ? 1 : 2;
}

// Of the best choice, roughly. It only has to rank this variant among the others.
double nanoseconds(const Queries& queries, const DeviceFacts& device) {
  constexpr double kLeast = 8500;
  // For each channel of each key: a wait, and a compute unit's time for each query.
  constexpr double kWait = 0.2;
  constexpr double kMultiply = 0.02;
  const PresentSizes present;
  const double rows = 1.0 * int64_t{queries.stacks() * queries.groups_per_stack(1)};
  const int64_t elements = queries.keys() * (queries.depth() + queries.channels());
  return kLeast + elements * (kWait + kMultiply * rows / device.compute_units);
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!task.as<op::Attention>() || !task.cache_parts.empty()) return;
  const DeviceFacts& device = target.device;
  const Queries queries(task);
  // Heads that share their keys are better off together, unless that would leave units idle.
  const bool joins_heads =
      queries.sharing() >= 4 && task.inputs[0].shape()[1] / 4 >= device.compute_units;
  const int best_rows = !queries.is_single() ? most_mixed_rows(device) : joins_heads ? 4 : 1;
  const int gpu_group = queries.is_single() ? 256 : 64;
  const bool is_cpu = device.type == DeviceFacts::Type::kCpu;
  const int best_group = is_cpu ? cpu_mixing_group(device) : gpu_group;
  const double best = nanoseconds(queries, device);

  for (const int group : {1, 8, 32, 64, 128, 256}) {
    for (const int rows : {1, 4, 8, 16}) {
      const Mixing mixing{group, rows, queries.channels()};
      if (!mixing.fits(device, round_up(queries.depth(), 4))) continue;
      const int sums = static_cast<int>(mixing.own_sums());
      const int registers = 16 + sums + (own_keys(mixing) + 3) * rows;
      choices.push_back({&variant,
                         {group, rows},
                         best * mixing.distance_from(best_group, best_rows),
                         {group, registers, sums}});
    }
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Queries queries(task);
  const Mixing mixing{parameters[0], parameters[1], queries.channels()};
  KernelWriter writer(target);
  const Grid groups = queries.write(writer, queries.groups_per_stack(mixing.rows));
  writer.constant("DEPTH_QUADS", ceil_div(queries.depth(), 4));
  writer.constant("OWN_KEYS", own_keys(mixing));
  writer.load("load_query", task.inputs[0]);
  writer.load("load_key", task.inputs[1]);
  mixing.write(writer, task.inputs[2]);
  return std::move(writer).finish("attention.cl", mixing.group, groups);
}

}  // namespace

Variant attention_variant() { return {"attention", {"group", "rows"}, offer, write}; }

}  // namespace clpace
