#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/product.h"

namespace clpace {
namespace {

// In cycles, roughly, and comparable with the direct kernel's.
double cost(const Product& product, const Tiling& tiling, int stage,
            const cl::DeviceFacts& device) {
  const auto [down, across, batches] = product.groups(tiling);
  const double groups_per_unit = ceil_div(down * across * batches, device.compute_units);
  const double items = groups_per_unit * tiling.items();
  const double stages = ceil_div(product.taps * ceil_div(product.depth, 4), stage);
  const double tile = tiling.tile_rows * tiling.tile_columns;
  const double edge = tiling.group_rows() + tiling.group_columns();
  const double fetches =
      (edge + (product.fetch_cost() - 1) * tiling.group_rows() / 2) * stage / tiling.items();
  const double work =
      (4 * tile + 6.0 * (tiling.tile_rows + tiling.tile_columns)) * stage / tiling.split +
      25 * fetches;
  const double lanes = device.items_to_fill_unit / 4.0;
  const double traffic = groups_per_unit * edge * stages * stage * 48 / lanes;
  const double waves = std::max(1.0, items * (tile + 60) / (device.items_to_fill_unit * 100));
  const double latency = waves * (stages * std::max(400.0, work + 100) + 20 * tile + 900);
  const double total = std::hypot(stages * work * items / lanes, traffic, latency) +
                       (tiling.split > 1 ? tile * items * 8 / lanes : 0);
  return device.fast_local_memory ? total : total * 1e6;
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const std::optional<Product> product = Product::of(task);
  if (!product || !product->weights.constant) return;
  // The spare lanes of a tap's last quad meet zero weights, which only a finite value survives.
  if (product->window && !std::isfinite(product->window->pad_value)) return;
  const cl::DeviceFacts& device = target.device;
  const int64_t quads = product->taps * ceil_div(product->depth, 4);

  const auto consider = [&](const Tiling& t) {
    if (t.items() < 64 || t.items() > std::min(device.max_group_size, 512) || !product->suits(t))
      return;
    for (const int stage : {4, 8, 16, 32}) {
      const int64_t staged = t.group_rows() * (stage + 1) + t.group_columns() * stage;
      if (stage >= t.split && stage <= 8 * t.split && stage < 2 * std::max<int64_t>(quads, 4) &&
          staged <= 12L * t.items() &&
          std::max(16 * staged, t.split_bytes()) < device.local_memory_bytes) {
        choices.push_back({&variant, t.parameters(stage), cost(*product, t, stage, device)});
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

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  KernelWriter writer;
  product.write(writer, tiling);
  product.write_weight_panels(writer, {4, target.half}, tiling.group_columns(), 4);
  writer.define("STAGE", parameters[5]);
  writer.divisor("TAP_QUADS", ceil_div(product.depth, 4));
  return std::move(writer).finish({"product.cl", "conv_tiled.cl"}, tiling.items(),
                                  product.groups(tiling));
}

}  // namespace

Variant tiled_conv_variant() {
  return {"tiled",
          {"tile_rows", "tile_columns", "row_items", "column_items", "split", "stage"},
          offer,
          write};
}

}  // namespace clpace
