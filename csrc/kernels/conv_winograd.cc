#include <algorithm>
#include <cmath>

#include "kernels/product.h"

namespace clpace {
namespace {

constexpr int kProducts = 16;

bool applies(const Product& product) {
  if (!product.window || !product.weights.constant) return false;
  const op::Conv& conv = *product.window;
  const auto plain = [&](size_t axis) {
    const op::Slide& slide = conv.window[axis];
    return slide.size == 3 && slide.stride == 1 && slide.dilation == 1 && conv.spread[axis] == 1;
  };
  return plain(0) && plain(1) && !conv.depth && conv.pointwise_channels == 0 &&
         std::isfinite(conv.pad_value);
}

Size block_count(const Product& product) {
  const Shape& out = product.output_shape;
  return out[0] * ceil_div(out[1], 2) * ceil_div(out[2], 2);
}

Grid groups_of(const Product& product, const Tiling& tiling) {
  Grid groups = product.groups(tiling);
  groups[0] = ceil_div(block_count(product), tiling.group_rows());
  return groups;
}

Effort effort_of(const Product& product, const Target& /*target*/, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const int stage = parameters[5];
  const PresentSizes present;
  const auto [down, across, batches] = groups_of(product, tiling);
  Effort effort = product.effort(tiling);
  effort.groups = down * across * batches;
  effort.group_reads *= kProducts / 9.0;
  effort.steps = product.depth / (4.0 * stage);
  effort.multiplies = 4 * effort.sums * stage;
  effort.loads = 8 + tiling.tile_columns * stage;
  effort.local_loads = tiling.tile_rows * stage;
  effort.registers = 96 + effort.sums;
  return effort;
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const std::optional<Product> product = Product::of(task);
  if (!product || !applies(*product)) return;
  const auto consider = [&](const Tiling& t) {
    const int sums = t.tile_rows * t.tile_columns;
    for (const int stage : {2, 4, 8}) {
      const int64_t staged_bytes = t.group_rows() * (stage + 1) * kProducts * 16;
      if (t.items() <= std::min(target.device.max_group_size, 512) &&
          t.group_rows() * stage * 4 <= t.items() && product->depth % (4L * stage) == 0 &&
          std::max(staged_bytes, t.split_bytes()) < target.device.local_memory_bytes) {
        choices.push_back({&variant,
                           t.parameters(stage),
                           product->nanoseconds(variant, target, t.parameters(stage)) *
                               local_memory_handicap(target.device),
                           {t.items(), 96 + sums, sums}});
      }
    }
  };
  for (const auto& [rows, columns] : {std::pair{2, 4}, {4, 4}, {8, 4}, {2, 8}, {4, 8}, {8, 8}}) {
    for (const int row_items : {1, 2, 4, 8}) {
      for (const int column_items : {2, 4, 8, 16})
        consider({rows, columns, row_items, column_items, kProducts});
    }
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  KernelWriter writer(target);
  product.write(writer, tiling, target);
  product.write_packed_weights(
      writer, {{target.float_type()}, Packing::Layout::kWinograd, tiling.group_columns()}, 4);
  writer.constant("STAGE", parameters[5]);
  writer.size("block_count", block_count(product));
  writer.divisor("blocks_down", ceil_div(product.output_shape[1], 2));
  writer.divisor("blocks_across", ceil_div(product.output_shape[2], 2));
  return std::move(writer).finish("conv_winograd.cl", tiling.items(), groups_of(product, tiling));
}

}  // namespace

Variant winograd_conv_variant() {
  return Variant{"winograd",
                 {"tile_rows", "tile_columns", "row_items", "column_items", "split", "stage"},
                 offer,
                 write}
      .priced_by(effort_of);
}

}  // namespace clpace
