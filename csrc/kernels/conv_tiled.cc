#include <algorithm>
#include <cmath>

#include "kernels/product.h"

namespace clpace {
namespace {

Effort effort_of(const Product& product, const Target& /*target*/, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const int stage = parameters[5];
  const double pixel_loads = ceil_div(tiling.group_rows() * stage, tiling.items());
  const double weight_loads = ceil_div(tiling.group_columns() * stage, tiling.items());
  const int own_quads = stage / tiling.split;
  Effort effort = product.effort(tiling);
  effort.steps = ceil_div(product.taps * ceil_div(product.depth, 4), stage);
  effort.multiplies = 4 * effort.sums * own_quads;
  effort.loads = pixel_loads * product.fetch_cost() + weight_loads;
  if (product.has_coded_weights()) effort.multiplies += 4 * weight_loads * Product::kUnpackingCost;
  effort.local_loads = (tiling.tile_rows + tiling.tile_columns) * own_quads;
  effort.registers = 48 + effort.sums + 4 * (pixel_loads + weight_loads + tiling.tile_rows);
  return effort;
}

// The sums, the next stage's share, and the operands of one step.
Footprint footprint(const Product& product, const Tiling& tiling, int stage) {
  const int sums = tiling.tile_rows * tiling.tile_columns;
  const int pixel_loads = ceil_div(tiling.group_rows() * stage, tiling.items());
  const int weight_loads = ceil_div(tiling.group_columns() * stage, tiling.items());
  return {tiling.items(),
          36 + sums + (4 + product.registers_per_row()) * pixel_loads +
              4 * (weight_loads + tiling.tile_rows),
          sums};
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const std::optional<Product> product = Product::of(task);
  if (!product || !product->weights.constant) return;
  // The spare lanes of a tap's last quad meet zero weights, which only a finite value survives.
  if (product->window && !std::isfinite(product->window->pad_value)) return;
  const DeviceFacts& device = target.device;
  const int64_t quads = product->taps * ceil_div(product->depth, 4);

  const auto consider = [&](const Tiling& t) {
    if (t.items() < 64 || t.items() > std::min(device.max_group_size, 512) || !product->suits(t))
      return;
    for (const int stage : {4, 8, 16, 32}) {
      const int64_t staged = t.group_rows() * (stage + 1) + t.group_columns() * stage;
      if (stage >= t.split && stage <= 8 * t.split && stage < 2 * std::max<int64_t>(quads, 4) &&
          staged <= 12L * t.items() &&
          std::max(16 * staged, t.split_bytes()) < device.local_memory_bytes) {
        choices.push_back({&variant, t.parameters(stage),
                           product->nanoseconds(variant, target, t.parameters(stage)) *
                               local_memory_handicap(device),
                           footprint(*product, t, stage)});
      }
    }
  };
  for (const auto& [rows, columns] : {std::pair{2, 4}, {4, 4}, {8, 4}, {4, 8}, {8, 8}}) {
    for (const int row_items : {2, 4, 8, 16, 32}) {
      for (const int column_items : {4, 8, 16}) {
        for (const int split : {1, 2, 4, 8, 16, 32})
          consider({rows, columns, row_items, column_items, split});
      }
    }
  }
}

// They are unpacked on their way to local memory, once for all the group's rows.
void write_coded_weights(KernelWriter& writer, const Product& product) {
  const CodedMatrix::Place place{"own_batch()", "$2 / (GROUP_COLUMNS / 4)", "0",
                                 "first_column() + $2 % (GROUP_COLUMNS / 4) * 4"};
  writer.type("Weights", "int");
  writer.returns("weights_at", "0");
  writer.function("load_weights", product.coded_weights(writer).values(4, place));
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  KernelWriter writer(target);
  product.write(writer, tiling, target);
  if (product.has_coded_weights()) {
    write_coded_weights(writer, product);
  } else {
    product.write_packed_weights(
        writer,
        {product.weight_format(target), Packing::Layout::kPanels, tiling.group_columns(), 4}, 4);
  }
  writer.constant("STAGE", parameters[5]);
  writer.divisor("quads_per_tap", ceil_div(product.depth, 4));
  return std::move(writer).finish("conv_tiled.cl", tiling.items(), product.groups(tiling));
}

}  // namespace

Variant tiled_conv_variant() {
  return Variant{"tiled",
                 {"tile_rows", "tile_columns", "row_items", "column_items", "split", "stage"},
                 offer,
                 write}
      .priced_by(effort_of)
      .for_any_size();
}

}  // namespace clpace
