// A normalization whose prologue is a matrix product.
#include <algorithm>

#include "kernels/mixing.h"

namespace clpace {
namespace {

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!task.as<op::Normalize>() || task.prologue.empty()) return;
  const DeviceFacts& device = target.device;
  const int64_t depth = task.prologue[0].inputs[0].shape().back();
  const bool is_one_row = element_count(rows_of(task.output.view).shape) == 1;
  // A GPU needs many groups more than it needs each load to serve many rows.
  const int best_rows = is_one_row ? 1 : has_wide_items(device) ? most_mixed_rows(device) : 4;
  for (const int group : {1, 8, 32, 64, 128, 256, 512}) {
    for (const int rows : {1, 4, 8, 16}) {
      const Mixing mixing{group, rows, channels_of(task.output.view)};
      if (!mixing.fits(device, std::max(depth, mixing.channels))) continue;
      const int sums = static_cast<int>(mixing.own_sums());
      choices.push_back({&variant,
                         {group, rows},
                         mixing.distance_from(best_mixing_group(device, 512), best_rows),
                         {group, 24 + sums + rows, sums}});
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
  const int64_t rows = element_count(rows_of(task.output.view).shape);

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
