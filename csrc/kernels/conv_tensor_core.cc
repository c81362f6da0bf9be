// In this variant's tiling, an "item" is a whole warp.
#include <algorithm>
#include <cmath>

#include "kernels/product.h"

namespace clpace {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kStepDepth = 32;

int64_t padded_depth(const Product& product) { return product.taps * round_up(product.depth, 4); }

// Whether eight channels can be read as one vector.
bool has_wide_loads(const Product& product) {
  return product.has_half_pixels() && product.pixels.format.storage == Storage::kBuffer &&
         is_vectorizable(product.pixels.view, 8);
}

Effort effort_of(const Product& product, const Target& /*target*/, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const int ahead = parameters[5];
  const double row_loads = has_wide_loads(product) ? 1 : 2 * product.fetch_cost();
  Effort effort = product.effort(tiling);
  effort.group_items *= kWarp;
  effort.sums /= kWarp;
  effort.finishing_rounds = std::ceil(effort.finishing_rounds / kWarp);
  effort.group_reads /= 2;
  effort.steps = ceil_div(padded_depth(product), kStepDepth * tiling.split * ahead);
  // A step's mma instructions take as long as two multiplies for each sum.
  effort.multiplies = 2 * effort.sums * ahead;
  effort.loads = ahead * (tiling.tile_rows * row_loads + tiling.tile_columns) / 8;
  effort.registers = 32 + effort.sums + ahead * (tiling.tile_rows + tiling.tile_columns) / 2.0;
  return effort;
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!target.half() || !target.device.tensor_cores) return;
  const std::optional<Product> product = Product::of(task);
  if (!product || !product->weights.constant || product->has_coded_weights() ||
      (product->window && product->window->pad_value != 0))
    return;
  const int64_t steps = ceil_div(padded_depth(*product), kStepDepth);

  const auto consider = [&](const Tiling& t) {
    if (t.items() < 2 || t.items() > 16 || t.items() * kWarp > target.device.max_group_size ||
        t.split_bytes() >= target.device.local_memory_bytes || !product->suits(t)) {
      return;
    }
    for (const int ahead : {1, 2, 4}) {
      const int registers =
          t.tile_rows * t.tile_columns / 32 + ahead * (t.tile_rows + t.tile_columns) / 2;
      if (int64_t{t.split} * ahead < 2 * steps && registers <= (t.items() > 8 ? 84 : 176)) {
        choices.push_back({&variant,
                           t.parameters(ahead),
                           product->nanoseconds(variant, target, t.parameters(ahead)),
                           {t.items() * static_cast<int>(kWarp), 32 + registers}});
      }
    }
  };
  for (const int rows : {16, 32, 64}) {
    for (const int columns : {16, 32, 64}) {
      for (const auto& [down, across] : {std::pair{1, 1}, {2, 1}, {4, 1}, {1, 2}, {2, 2}}) {
        for (const int split : {1, 2, 4, 8, 16}) consider({rows, columns, down, across, split});
      }
    }
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  KernelWriter writer(target);
  const std::optional<Accessor> pixels = product.write(writer, tiling, target);
  writer.rounding(!product.has_half_pixels());
  const bool wide = pixels && has_wide_loads(product);
  writer.returns("load_eight", wide ? pixels->vector_at(8, "$1 + $2", LoadAs::kWords) : "0");
  const Packing fragments{
      {DType::kF16}, Packing::Layout::kFragments, tiling.group_columns(), tiling.tile_columns};
  product.write_packed_weights(writer, fragments, 8, LoadAs::kWords);
  writer.constant("AHEAD", parameters[5]);
  writer.constant("WIDE_LOADS", wide);
  writer.divisor("quads_per_tap", ceil_div(product.depth, 4));
  return std::move(writer).finish("conv_tensor_core.cl", tiling.items() * kWarp,
                                  product.groups(tiling));
}

}  // namespace

Variant tensor_core_conv_variant() {
  return Variant{"tensor_core",
                 {"tile_rows", "tile_columns", "row_warps", "column_warps", "split", "ahead"},
                 offer,
                 write}
      .priced_by(effort_of)
      .for_any_size();
}

}  // namespace clpace
