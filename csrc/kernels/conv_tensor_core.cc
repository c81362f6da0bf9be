// In this variant's tiling, an "item" is a whole warp.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/product.h"

namespace clpace {
namespace {

constexpr int64_t kWarp = 32;
constexpr int64_t kStepDepth = 32;

int64_t padded_depth(const Product& product) { return product.taps * round_up(product.depth, 4); }

// Whether eight channels can be read as one vector.
bool has_wide_loads(const Product& product) {
  const Operand& pixels = product.pixels;
  const std::vector<int64_t> strides = rows_of(pixels.view).collapsed().strides;
  return product.task.feeder.empty() && pixels.type == DType::kF16 &&
         KernelWriter::is_vectorizable(pixels.view) && pixels.shape().back() % 8 == 0 &&
         pixels.view.offset % 8 == 0 &&
         std::all_of(strides.begin(), strides.end(), [](int64_t step) { return step % 8 == 0; });
}

double cost(const Product& product, const Tiling& tiling, int ahead,
            const cl::DeviceFacts& device) {
  const double row_loads = has_wide_loads(product) ? 1 : 2 * product.fetch_cost();
  Effort effort = product.effort(tiling);
  effort.group_items *= kWarp;
  effort.sums /= kWarp;
  effort.group_reads /= 2;
  effort.steps = ceil_div(padded_depth(product), kStepDepth * tiling.split * ahead);
  // A step's mma instructions take as long as two multiplies for each sum.
  effort.multiplies = 2 * effort.sums * ahead;
  effort.loads = ahead * (tiling.tile_rows * row_loads + tiling.tile_columns) / 8;
  effort.registers = 32 + effort.sums + ahead * (tiling.tile_rows + tiling.tile_columns) / 2.0;
  return effort.nanoseconds_on(device);
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!target.half || !target.device.tensor_cores) return;
  const std::optional<Product> product = Product::of(task);
  if (!product || !product->weights.constant ||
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
        choices.push_back({&variant, t.parameters(ahead), cost(*product, t, ahead, target.device)});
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

// As [warp's panel, step, half of a block of 16 columns, lane, 8 depths].
std::vector<std::byte> fragments(const Product& product, const Tiling& tiling) {
  const int64_t width = tiling.group_columns();
  const std::vector<float> panels = product.weight_panels(width, 4);
  const int64_t depth = padded_depth(product);
  std::vector<float> packed;
  for (size_t panel = 0; panel < panels.size(); panel += depth * width) {
    for (int64_t warp = 0; warp < width; warp += tiling.tile_columns) {
      for (int64_t step = 0; step < depth; step += kStepDepth) {
        for (int64_t slot = 0; slot < kWarp * tiling.tile_columns / 8; ++slot) {
          const int64_t half_block = slot / kWarp;
          const int64_t g = slot % kWarp / 4;
          const int64_t column =
              warp + half_block / 2 * 16 + g / 2 * 4 + half_block % 2 * 2 + g % 2;
          const int64_t first = step + slot % 4 * 8;
          for (int64_t k = first; k < first + 8; ++k) {
            packed.push_back(k < depth ? panels[panel + k * width + column] : 0);
          }
        }
      }
    }
  }
  return float_bytes(packed, true);
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  KernelWriter writer;
  product.write(writer, tiling, target);
  writer.packed("weights", "uint4",
                Upload::from(product.weights.constant.value_or(Constant{}),
                             cat("fragments ", tiling.tile_columns, ' ', tiling.column_items),
                             [product, tiling] { return fragments(product, tiling); }));
  writer.define("AHEAD", parameters[5]);
  writer.define("WIDE_LOADS", has_wide_loads(product));
  writer.divisor("TAP_QUADS", ceil_div(product.depth, 4));
  return std::move(writer).finish({"product.cl", "conv_tensor_core.cl"}, tiling.items() * kWarp,
                                  product.groups(tiling));
}

}  // namespace

Variant tensor_core_conv_variant() {
  return {"tensor_core",
          {"tile_rows", "tile_columns", "row_warps", "column_warps", "split", "ahead"},
          offer,
          write};
}

}  // namespace clpace
