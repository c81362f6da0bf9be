#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/product.h"
#include "kernels/variant.h"

namespace clpace {
namespace {

enum Path { kPlain, kImage, kHalfProducts };

// In cycles, roughly. A CPU wants one item's tile to fill its vector registers.
double cpu_cost(const Product& product, const Tiling& tiling, const DeviceFacts& device) {
  const auto [down, across, batches] = product.groups(tiling);
  const double vectors = ceil_div(tiling.tile_columns, std::max(device.float_vector_width, 4));
  const double products = tiling.tile_rows * vectors;
  const double spills = products > 12 ? 2 : 1;
  const double step =
      std::max({products * spills, tiling.tile_rows * product.fetch_cost() + 2 * vectors, 8.0});
  const double item = step * product.taps * product.depth + 8 * products;
  // Cooperating items gain nothing where they run one after another.
  return (item * tiling.items() * (tiling.items() > 1 ? 4 : 1) + 100) * down * across * batches;
}

double gpu_cost(const Product& product, const Tiling& tiling, const DeviceFacts& device) {
  Effort effort = product.effort(tiling);
  effort.steps = product.depth < 4 ? ceil_div(product.taps, tiling.split)
                                   : product.taps * ceil_div(product.depth, 4L * tiling.split);
  effort.multiplies = 4 * effort.sums;
  effort.loads = tiling.tile_rows * product.fetch_cost() + tiling.tile_columns;
  effort.registers = 24 + effort.sums + 8 * (tiling.tile_rows + tiling.tile_columns);
  return effort.nanoseconds_on(device);
}

bool is_open(Path path, const Product& product, const Target& target) {
  if (path == kPlain) return true;
  if (!product.weights.constant) return false;
  if (path == kHalfProducts) return target.half && target.device.half_arithmetic;
  constexpr int64_t kWidestPanel = 128;
  const int64_t weights =
      product.batches * product.taps * product.depth * round_up(product.columns, kWidestPanel);
  return weights / 4 <= target.device.max_image_texels;
}

template <Path path>
void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const std::optional<Product> product = Product::of(task);
  if (!product || !is_open(path, *product, target)) return;
  const DeviceFacts& device = target.device;
  const bool cpu = device.type == DeviceFacts::Type::kCpu;
  const int64_t parts = product->depth < 4 ? product->taps : ceil_div(product->depth, 4);
  // The other paths are used only where tuning has shown them right and faster.
  const double handicap = path == kPlain ? 1 : 1.1;

  const auto consider = [&](const Tiling& t) {
    if (t.items() > device.max_group_size || t.split_bytes() > device.local_memory_bytes ||
        !product->suits(t) || t.split > parts ||
        (t.tile_columns > 4 && !product->weights.constant) ||
        (t.tile_rows > 1 && t.tile_rows > product->rows)) {
      return;
    }
    choices.push_back(
        {&variant, t.parameters(), handicap * (cpu ? cpu_cost : gpu_cost)(*product, t, device)});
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

template <Path path>
KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  const LoadAs form = path == kHalfProducts ? LoadAs::kHalves : LoadAs::kValues;
  const std::string floats = cat("float", tiling.tile_columns);
  const int tile = tiling.tile_rows * tiling.tile_columns;

  KernelWriter writer;
  if (path == kHalfProducts) writer.file("halves", "halves_native.cl");
  product.write(writer, tiling, target, form);
  writer.constant("SHALLOW", product.depth < 4);
  writer.constant("LAST_LANES", product.depth % 4);
  writer.constant("DEPTH_UNROLLING", tile <= 8 ? 4 : tile <= 32 ? 2 : 1);
  writer.type("Sums", floats);
  writer.type("Floats", floats);
  writer.returns("floats_of", "$1");

  writer.file("arithmetic", "multiply_floats.cl");
  writer.type("Line", path == kHalfProducts ? cat("half", tiling.tile_columns) : floats);
  writer.constant("WIDENS_PRODUCTS", path == kHalfProducts);
  writer.returns("sums_of", cat("convert_", floats, "($1)"));
  if (product.weights.constant) {
    // Images are read through the texture unit, which has the only first-level cache on some GPUs.
    const Format format{target.float_type(), path == kImage ? Storage::kImage : Storage::kBuffer};
    writer.file("weights", "weights_in_panels.cl");
    product.write_packed_weights(writer, {format, Packing::Layout::kPanels, tiling.group_columns()},
                                 tiling.tile_columns, form);
  } else {
    writer.file("weights", "weights_in_place.cl");
    product.write_weights_in_place(writer, form);
  }
  return std::move(writer).finish("conv_direct.cl", tiling.items(), product.groups(tiling));
}

template <Path path>
Variant variant(std::string_view name) {
  return {name,
          {"tile_rows", "tile_columns", "row_items", "column_items", "split"},
          offer<path>,
          write<path>};
}

}  // namespace

Variant direct_conv_variant() { return variant<kPlain>("direct"); }
Variant image_conv_variant() { return variant<kImage>("image"); }
Variant half_conv_variant() { return variant<kHalfProducts>("half_products"); }

}  // namespace clpace
