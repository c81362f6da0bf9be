// Kernels whose items combine their work through local memory.
#include <algorithm>
#include <cmath>

#include "kernels/effort.h"
#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {
namespace {

using Kind = op::Reduce::Kind;

// The elements that go into the first result.
View reduced_view(const Task& task) {
  const View& in = task.inputs[0].view;
  const Axes& axes = task.as<op::Reduce>()->axes;
  return {permute(in.shape, axes), permute(in.strides, axes)};
}

Size output_quads(const Task& task) {
  const View& out = task.output.view;
  return element_count(rows_of(out).shape) * ceil_div(channels_of(out), 4);
}

// How many times more items it would take to fill the device; at least 1.
double underfill(const DeviceFacts& device, int64_t items) {
  const double capacity =
      static_cast<double>(device.compute_units) * device.family.items_to_fill_unit;
  return std::max(1.0, capacity / static_cast<double>(items));
}

// The time for `lanes` items to share each of `results` reductions of `count` steps, in so many
// passes.
double shared_reduction_cost(const DeviceFacts& device, int64_t results, int64_t count, int lanes,
                             int passes = 1) {
  const double barriers = std::log2(lanes) * (device.type == DeviceFacts::Type::kCpu ? 1e3 : 1);
  const double steps = passes * ceil_div(count, lanes) + barriers;
  return steps * results * lanes * underfill(device, results * lanes);
}

void offer_reduce(const Variant& variant, const Task& task, const Target& target,
                  std::vector<Choice>& choices) {
  if (!task.as<op::Reduce>()) return;
  const int64_t count = element_count(reduced_view(task).shape);
  for (const int group : {128, 256, 32, 8, 1}) {
    if (group > target.device.max_group_size) continue;
    for (int lanes = 1; lanes <= group && lanes <= count; lanes *= 2) {
      if (lanes > 1 && int64_t{group} * 32 > target.device.local_memory_bytes) break;
      choices.push_back({&variant,
                         {group, lanes},
                         shared_reduction_cost(target.device, output_quads(task), count, lanes),
                         {group}});
    }
  }
}

void write_reduction(KernelWriter& writer, Kind kind) {
  if (kind == Kind::kFirstArgMax || kind == Kind::kLastArgMax) {
    writer.file("reduction", "reduce_positions.cl");
    writer.constant("LAST", kind == Kind::kLastArgMax);
    return;
  }
  writer.file("reduction", "reduce_values.cl");
  writer.constant("MEAN", kind == Kind::kMean);
  const auto fold = [&](const char* identity, const char* step) {
    writer.returns("of_nothing", identity);
    writer.returns("combine", step);
  };
  switch (kind) {
    case Kind::kProduct:
      return fold("1.0f", "$1 * $2");
    case Kind::kMax:
      return fold("-INFINITY", "max_or_nan($1, $2)");
    case Kind::kMin:
      return fold("INFINITY", "min_or_nan($1, $2)");
    default:
      return fold("0.0f", "$1 + $2");
  }
}

KernelCall write_reduce(const Task& task, const Target& target, const Parameters& parameters) {
  const int group = parameters[0];
  const int lanes = parameters[1];
  const View& in = task.inputs[0].view;
  const View kept{task.output.shape(), in.strides, in.offset};
  const View reduced = reduced_view(task);

  KernelWriter writer(target);
  // Vector loads need every reduced position aligned too, which only the whole view can tell.
  View whole = in;
  whole.shape.back() = kept.shape.back();
  writer.load("load_input", task.inputs[0].viewed(whole));
  writer.offsets("row_offset", rows_of(kept));
  writer.offsets("element_offset", reduced);
  writer.size("element_count", element_count(reduced.shape));
  writer.constant("LANES", lanes);
  writer.constant("LANES_ADJACENT", reduced.strides.back() == 1);
  write_reduction(writer, task.as<op::Reduce>()->kind);
  writer.quads(element_count(rows_of(kept).shape), channels_of(kept));
  writer.output(task);
  return std::move(writer).finish("reduce.cl", group,
                                  {ceil_div(output_quads(task), group / lanes), 1, 1});
}

void offer_normalize(const Variant& variant, const Task& task, const Target& target,
                     std::vector<Choice>& choices) {
  if (!task.as<op::Normalize>() || !task.prologue.empty()) return;
  const DeviceFacts& device = target.device;
  const int64_t rows = element_count(rows_of(task.output.view).shape);
  const int64_t quads = ceil_div(channels_of(task.output.view), 4);
  std::vector<Choice> offered;
  double least = INFINITY;
  for (const int group : {1, 8, 32, 64, 128, 256}) {
    if (group > device.max_group_size) break;
    if (group > 1 && int64_t{group} * 16 > device.local_memory_bytes) break;
    offered.push_back(
        {&variant, {group}, shared_reduction_cost(device, rows, quads, group, 3), {group}});
    least = std::min(least, offered.back().cost);
  }
  // Producer fusion compares nanoseconds. The best choice counts as one pass over the elements.
  const double pass = Effort::flat(rows * quads, 1, 1).nanoseconds_on(device);
  for (Choice& choice : offered) choice.cost *= pass / least;
  choices.insert(choices.end(), offered.begin(), offered.end());
}

KernelCall write_normalize(const Task& task, const Target& target, const Parameters& parameters) {
  using Norm = op::Normalize::Kind;
  const auto& [kind, epsilon] = *task.as<op::Normalize>();
  KernelWriter writer(target);
  writer.returns("load_element", writer.load("load_input", task.inputs[0]).element("$1"));
  writer.offsets("row_offset", rows_of(task.inputs[0].view));
  writer.constant("SOFTMAX", kind == Norm::kSoftmax || kind == Norm::kLogSoftmax);
  writer.constant("LOGARITHM", kind == Norm::kLogSoftmax);
  writer.constant("CENTRED", kind == Norm::kStandardize);
  writer.real("epsilon", epsilon);
  writer.output(task);
  writer.function("watch_gain", writer.watcher().gain(writer.arguments(), "$1"));
  return std::move(writer).finish("normalize.cl", parameters[0],
                                  {element_count(rows_of(task.output.view).shape), 1, 1});
}

}  // namespace

Variant reduce_variant() {
  return Variant{"reduce", {"group", "lanes"}, offer_reduce, write_reduce}.for_any_size();
}
Variant normalize_variant() {
  return Variant{"normalize", {"group"}, offer_normalize, write_normalize}.for_any_size();
}

}  // namespace clpace
