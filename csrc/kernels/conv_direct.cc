#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/product.h"
#include "kernels/variant.h"

namespace clpace {
namespace {

// In cycles, roughly. A CPU wants one item's tile to fill its vector registers.
double cpu_cost(const Product& product, const Tiling& tiling, const cl::DeviceFacts& device) {
  const auto [down, across, batches] = product.groups(tiling);
  const double vectors = ceil_div(tiling.tile_columns, std::max(device.float_vector_width, 4));
  const double products = tiling.tile_rows * vectors;
  const double spills = products > 12 ? 2 : 1;
  const double step = std::max({products * spills, tiling.tile_rows + 2 * vectors, 8.0});
  const double item = step * product.taps * product.depth + 8 * products;
  // Cooperating items gain nothing where they run one after another.
  return (item * tiling.items() * (tiling.items() > 1 ? 4 : 1) + 100) * down * across * batches;
}

// In cycles, roughly: the slowest of arithmetic, cache traffic and one item's chain of loads.
double gpu_cost(const Product& product, const Tiling& tiling, const cl::DeviceFacts& device) {
  const auto [down, across, batches] = product.groups(tiling);
  const double groups_per_unit = ceil_div(down * across * batches, device.compute_units);
  const double items = groups_per_unit * tiling.items();
  const double steps = product.depth < 4
                           ? ceil_div(product.taps, tiling.split)
                           : product.taps * ceil_div(product.depth, 4L * tiling.split);
  const double tile = tiling.tile_rows * tiling.tile_columns;
  const double loads = tiling.tile_rows + tiling.tile_columns;
  const double lanes = device.items_to_fill_unit / 4.0;
  const double issue = steps * (4 * tile + 10 * loads) * items / lanes;
  const double edge =
      tiling.tile_rows * tiling.row_items + tiling.tile_columns * tiling.column_items;
  const double traffic = groups_per_unit * edge * product.taps * product.depth * 12 / lanes;
  const double waves = std::max(1.0, items * (tile + 40) / (device.items_to_fill_unit * 100));
  const double latency = waves * (steps * (150 + 4 * tile) + 20 * tile + 500);
  return std::hypot(issue, traffic, latency) + (tiling.split > 1 ? tile * items * 8 / lanes : 0);
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const std::optional<Product> product = Product::of(task);
  if (!product) return;
  const cl::DeviceFacts& device = target.device;
  const bool cpu = device.type == cl::DeviceFacts::Type::kCpu;
  const int64_t parts = product->depth < 4 ? product->taps : ceil_div(product->depth, 4);

  const auto consider = [&](const Tiling& t) {
    if (t.items() > device.max_group_size || t.split_bytes() > device.local_memory_bytes ||
        !product->suits(t) || t.split > parts ||
        (t.tile_columns > 4 && !product->weights.constant) ||
        (t.tile_rows > 1 && t.tile_rows > product->rows)) {
      return;
    }
    choices.push_back({&variant, t.parameters(), (cpu ? cpu_cost : gpu_cost)(*product, t, device)});
  };
  for (const int tile_rows : {1, 2, 4, 8}) {
    for (const int tile_columns : {4, 8, 16}) {
      if (cpu || device.max_group_size < 32) consider({tile_rows, tile_columns, 1, 1, 1});
      if (tile_columns == 16) continue;
      for (const int group : {8, 64, 128, 256, 512}) {
        if (group == 8 && device.max_group_size >= 64) continue;
        for (const int column_items : {2, 4, 8, 16}) {
          for (int split = 1; split * column_items <= group; split *= 2) {
            consider(
                {tile_rows, tile_columns, group / (split * column_items), column_items, split});
          }
        }
      }
    }
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  const bool packed = product.weights.constant.has_value();
  KernelWriter writer;
  product.write(writer, tiling);
  writer.define("SHALLOW", product.depth < 4);
  writer.define("LAST_LANES", product.depth % 4);
  writer.define("PACKED", packed);
  const int tile = tiling.tile_rows * tiling.tile_columns;
  writer.macro("UNROLL_DEPTH", cat("_Pragma(\"unroll ", tile <= 8 ? 4 : tile <= 32 ? 2 : 1, "\")"));
  if (packed) {
    product.write_weight_panels(writer, tiling.group_columns(), 1, tiling.tile_columns,
                                target.half);
  } else {
    product.write_strided_weights(writer);
  }
  return std::move(writer).finish({"product.cl", "conv_direct.cl"}, tiling.items(),
                                  product.groups(tiling));
}

}  // namespace

Variant direct_conv_variant() {
  return {
      "direct", {"tile_rows", "tile_columns", "row_items", "column_items", "split"}, offer, write};
}

}  // namespace clpace
