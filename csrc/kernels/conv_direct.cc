// The variants of conv_direct.cl, which differ in their arithmetic or in where their weights lie.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/product.h"
#include "kernels/variant.h"

namespace clpace {
namespace {

enum Path { kPlain, kImage, kHalfProducts, kHalfSums, kIntegers };

// In cycles, roughly. A CPU wants one item's tile to fill its vector registers.
double cpu_cost(const Product& product, const Tiling& tiling, const DeviceFacts& device) {
  const auto [down, across, batches] = product.groups(tiling);
  const double vectors = ceil_div(tiling.tile_columns, std::max(device.float_vector_width, 4));
  const double products = tiling.tile_rows * vectors;
  const double spills = products > 12 ? 2 : 1;
  const double unpacking = product.has_coded_weights() ? Product::kUnpackingCost * vectors : 0;
  const double step = std::max(
      {products * spills + unpacking, tiling.tile_rows * product.fetch_cost() + 2 * vectors, 8.0});
  const double item = step * product.taps * product.depth + 8 * products;
  // Cooperating items gain nothing where they run one after another.
  return (item * tiling.items() * (tiling.items() > 1 ? 4 : 1) + 100) * down * across * batches;
}

// How many products one instruction forms.
int products_at_once(Path path, const DeviceFacts& device) {
  if (path == kIntegers && device.dot_product != DeviceFacts::DotProduct::kNone) return 4;
  return path == kHalfSums ? 2 : 1;
}

template <Path path>
Effort effort_of(const Product& product, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const double packing = products_at_once(path, target.device);
  Effort effort = product.effort(tiling);
  effort.steps = product.depth < 4 ? ceil_div(Size(product.taps), tiling.split)
                                   : product.taps * ceil_div(product.depth, 4L * tiling.split);
  effort.multiplies = 4 * effort.sums / packing;
  if (product.has_coded_weights())
    effort.multiplies += 4 * tiling.tile_columns * Product::kUnpackingCost;
  effort.loads = tiling.tile_rows * product.fetch_cost() + tiling.tile_columns / packing;
  effort.registers = 24 + effort.sums + 8 * (tiling.tile_rows + tiling.tile_columns) / packing;
  return effort;
}

// With one step in flight: the sums, four lines of weights, and each row's cursor and quad.
Footprint footprint(Path path, const Product& product, const Tiling& tiling,
                    const DeviceFacts& device) {
  const int sums = tiling.tile_rows * tiling.tile_columns;
  const int packing = products_at_once(path, device);
  const int operands = 4 * (tiling.tile_rows + tiling.tile_columns) / packing;
  const int codes = product.has_coded_weights() ? 2 * tiling.tile_columns : 0;
  const int registers = 8 + (path == kHalfSums ? sums / 2 : sums) + operands + codes +
                        product.registers_per_row() * tiling.tile_rows;
  return {tiling.items(), registers, sums};
}

bool is_open(Path path, const Product& product, const Target& target) {
  if (path == kPlain) return true;
  if (product.has_coded_weights()) return false;
  if (path == kHalfSums) return may_sum_in_half(product.task, target);
  if (!product.weights.constant) return false;
  if (path == kHalfProducts) {
    return target.half() && target.device.half_arithmetic && !is_quantized(product.task);
  }
  if (path == kIntegers) {
    // Longer sums could overflow 32 bits.
    constexpr int64_t kLongestSum = 1U << 14U;
    return product.weights.format.quantization && product.taps * product.depth <= kLongestSum &&
           (!product.window || product.window->pad_value == 0);
  }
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
  const int64_t parts = product->depth < 4 ? Size(product->taps) : ceil_div(product->depth, 4);
  // These two are used only where tuning has shown them right and faster.
  const double handicap = path == kImage || path == kHalfProducts ? 1.1 : 1;
  const int widest = !product->weights.constant ? 4 : path == kIntegers ? 8 : 16;
  const auto consider = [&](const Tiling& t) {
    if (t.items() > device.max_group_size || t.split_bytes() > device.local_memory_bytes ||
        !product->suits(t) || t.split > parts || t.tile_columns > widest ||
        (t.tile_rows > 1 && t.tile_rows > product->rows)) {
      return;
    }
    const double cost =
        cpu ? cpu_cost(*product, t, device) : product->nanoseconds(variant, target, t.parameters());
    choices.push_back(
        {&variant, t.parameters(), handicap * cost, footprint(path, *product, t, device)});
  };
  for (const int tile_rows : {1, 2, 4, 8}) {
    for (const int tile_columns : {4, 8, 16}) {
      if (cpu || device.max_group_size < 32) consider({tile_rows, tile_columns, 1, 1, 1});
      if (tile_columns == 16) continue;
      for (const int group : {8, 32, 64, 128, 256, 512}) {
        if (group < 64 && device.max_group_size >= 64) continue;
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

void write_pixels(KernelWriter& writer, const Product& product, const Tiling& tiling,
                  const Target& target, LoadAs form, bool in_halves = false) {
  const std::optional<Accessor> pixels = product.write(writer, tiling, target, form, in_halves);
  writer.rounding(in_halves && form != LoadAs::kHalves);
  std::optional<std::pair<int64_t, float>> padding;
  if (product.window) padding = {product.depth, product.window->pad_value};
  const Cursor cursor = (pixels ? pixels->quads(writer.arguments(), form, padding) : std::nullopt)
                            .value_or(Cursor{"int", "$1", "$1", "load_tap(ARGS, $1, $2)"});
  writer.type("Cursor", cursor.type);
  writer.returns("cursor_at", cursor.start);
  writer.returns("moved_on", cursor.moved);
  writer.returns("load_pixel", cursor.load);
}

void write_float_arithmetic(KernelWriter& writer, Path path, const Product& product,
                            const Tiling& tiling, const Target& target) {
  const bool halves = path == kHalfProducts || path == kHalfSums;
  const LoadAs form = halves ? LoadAs::kHalves : LoadAs::kValues;
  write_pixels(writer, product, tiling, target, product.has_half_pixels() ? form : LoadAs::kValues,
               halves);
  writer.type("Factors", quad_type(form));
  writer.returns("factors_of", cat("convert_", quad_type(form), "($1)"));
  writer.file("arithmetic", "multiply_floats.cl");
  writer.type("Sums", cat(path == kHalfSums ? "half" : "float", tiling.tile_columns));
  writer.type("Line", cat(halves ? "half" : "float", tiling.tile_columns));
  writer.constant("WIDENS_PRODUCTS", path == kHalfProducts);
  writer.returns("widened", cat("convert_float", tiling.tile_columns, "($1)"));
  if (product.has_coded_weights()) {
    writer.file("weights", "weights_in_codes.cl");
    const CodedMatrix weights = product.coded_weights(writer);
    writer.function("load_weights",
                    weights.values(tiling.tile_columns, {"own_batch()", "$1", "$2", "$3"}));
  } else if (product.weights.constant) {
    // Images are read through the texture unit, which has the only first-level cache on some GPUs.
    const Format format = path == kImage ? Format{target.float_type(), Storage::kImage}
                                         : product.weight_format(target);
    writer.file("weights", "weights_in_panels.cl");
    product.write_packed_weights(writer, {format, Packing::Layout::kPanels, tiling.group_columns()},
                                 tiling.tile_columns, form);
  } else {
    writer.file("weights", "weights_in_place.cl");
    product.write_weights_in_place(writer, form);
  }
}

void write_integer_arithmetic(KernelWriter& writer, const Product& product, const Tiling& tiling,
                              const Target& target) {
  const Quantization pixels = product.pixels.format.quantization.value_or(Quantization{});
  const int weight_zero_point = product.weights.format.quantization.value_or(pixels).zero_point;
  const int columns = tiling.tile_columns;
  write_pixels(writer, product, tiling, target, LoadAs::kWords);
  writer.file("arithmetic", "multiply_integers.cl");
  writer.type("Sums", cat("int", columns));
  writer.type("Line", cat("uint", columns));
  writer.constant("DOT_PRODUCT", static_cast<int>(target.device.dot_product));
  writer.returns("signed_words", cat("as_int", columns, "($1)"));
  writer.real("pixel_scale", pixels.scale);
  writer.size("pixel_zero_point", pixels.zero_point);
  writer.constant("ASYMMETRIC", weight_zero_point != 0);
  writer.size("weight_zero_points",
              static_cast<int32_t>(static_cast<uint8_t>(weight_zero_point) * 0x01010101U));
  const int64_t width = tiling.group_columns();
  product.write_packed_weights(writer, {product.weights.format, Packing::Layout::kQuads, width},
                               4 * columns, LoadAs::kWords);
  product.write_packed_weights(writer, {{DType::kI32}, Packing::Layout::kColumnSums, width},
                               columns, LoadAs::kValues, "ColumnSums", "column_sums");
}

template <Path path>
KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = Product::of(task).value_or(Product{});
  KernelWriter writer(target);
  if (path == kIntegers) {
    write_integer_arithmetic(writer, product, tiling, target);
  } else {
    write_float_arithmetic(writer, path, product, tiling, target);
  }
  writer.type("Floats", cat("float", tiling.tile_columns));
  writer.returns("converted", cat("convert_float", tiling.tile_columns, "($1)"));
  const bool has_open_depth = task.openness == Openness::kAll;
  const bool is_shallow = !has_open_depth && product.depth < 4;
  writer.constant("SHALLOW", is_shallow);
  writer.macro("LAST_LANES", has_open_depth ? "(depth(ARGS) & 3)" : cat(product.depth % 4));

  // Further steps in flight hide the latency of loads, where there are registers for them.
  const int tile = tiling.tile_rows * tiling.tile_columns;
  const int wanted = is_shallow ? 3 : tile <= 8 ? 4 : tile <= 32 ? 2 : 1;
  const int room =
      target.device.family.registers / footprint(path, product, tiling, target.device).registers;
  writer.constant("STEPS_IN_FLIGHT", std::clamp(room, 1, wanted));
  return std::move(writer).finish("conv_direct.cl", tiling.items(), product.groups(tiling));
}

template <Path path>
Variant variant(std::string_view name) {
  return Variant{name,
                 {"tile_rows", "tile_columns", "row_items", "column_items", "split"},
                 offer<path>,
                 write<path>,
                 path == kHalfSums || path == kIntegers}
      .priced_by(effort_of<path>)
      .for_any_size();
}

}  // namespace

Variant direct_conv_variant() { return variant<kPlain>("direct"); }
Variant image_conv_variant() { return variant<kImage>("image"); }
Variant half_products_conv_variant() { return variant<kHalfProducts>("half_products"); }
Variant half_sums_conv_variant() { return variant<kHalfSums>("half_sums"); }
Variant integer_conv_variant() { return variant<kIntegers>("integer"); }

}  // namespace clpace
