// A normalization whose prologue is a matrix product.
#include <algorithm>

#include "kernels/mixing.h"

namespace clpace {
namespace {

// Each group reads all the weights, so this beats two launches only while the groups are few.
// The constants are nanoseconds, from a fit to an H200's times.
double gpu_cost(const Mixing& mixing, int64_t rows, int64_t depth, const Target& target) {
  constexpr double kLaunch = 3700;
  // For each line that an item loads, and for each row and each of its multiplies.
  const double line = target.half() ? 40 : 70;
  constexpr double kRow = 500;
  constexpr double kMultiply = 0.006;
  const int64_t quads = mixing.channels / 4;
  const int64_t planes = std::max<int64_t>(mixing.group / quads, 1);
  const double group = line * ceil_div(quads, mixing.group) * ceil_div(depth, planes) +
                       mixing.rows * (kRow + kMultiply * depth * mixing.channels);
  const int64_t groups = ceil_div(ceil_div(rows, mixing.rows), target.device.compute_units);
  return (kLaunch + groups * group) * local_memory_handicap(target.device);
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!task.as<op::Normalize>() || task.prologue.empty()) return;
  const DeviceFacts& device = target.device;
  const int64_t depth = task.prologue[0].inputs[0].shape().back();
  const int64_t row_count = element_count(rows_of(task.output.view).shape).value();
  for (const int group : {1, 8, 32, 64, 128, 256, 384, 512, 768}) {
    for (const int rows : {1, 2, 4, 8, 16}) {
      const Mixing mixing{group, rows, channels_of(task.output.view)};
      if (!mixing.fits(device, std::max(depth, mixing.channels))) continue;
      const int sums = static_cast<int>(mixing.own_sums());
      const Footprint footprint{group, 24 + sums + rows, sums};
      const double cost = device.type == DeviceFacts::Type::kCpu
                              ? mixing.distance_from(cpu_mixing_group(device),
                                                     row_count == 1 ? 1 : most_mixed_rows(device))
                              : gpu_cost(mixing, row_count, depth, target);
      choices.push_back({&variant, {group, rows}, cost, footprint});
    }
  }
}

// The matrix that every batch multiplies by, in the precision of the product.
Operand matrix_of(const Task& product, const Target& target) {
  Constant matrix = product.inputs[1].constant.value_or(Constant());
  View& view = matrix.view;
  view.shape.erase(view.shape.begin(), view.shape.end() - 2);
  view.strides.erase(view.strides.begin(), view.strides.end() - 2);
  Operand operand = Operand::of(matrix);
  operand.format.type = target.of(product).float_type();
  return operand;
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Task& product = task.prologue[0];
  const auto& [kind, epsilon] = *task.as<op::Normalize>();
  const Mixing mixing{parameters[0], parameters[1], channels_of(task.output.view)};
  const Size rows = element_count(rows_of(task.output.view).shape);

  KernelWriter writer(target);
  writer.output(task);
  writer.constant("DEPTH", product.inputs[0].shape().back());
  writer.size("row_count", rows);
  writer.load_by_row("load_input", product.inputs[0], LoadAs::kValues);
  mixing.write(writer, matrix_of(product, target));
  writer.epilogue("finish_producer", product.epilogue);
  writer.constant("CENTRED", kind == op::Normalize::Kind::kStandardize);
  writer.real("epsilon", epsilon);
  writer.function("watch_gain", writer.watcher().gain(writer.arguments(), "$1"));
  return std::move(writer).finish("product_norm.cl", mixing.group,
                                  {ceil_div(rows, mixing.rows), 1, 1});
}

}  // namespace

Variant product_norm_variant() { return {"product_norm", {"group", "rows"}, offer, write}; }

}  // namespace clpace
