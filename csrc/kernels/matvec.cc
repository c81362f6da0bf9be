// Products of a few rows, as in decoding a token.
#include <algorithm>

#include "base/text.h"
#include "graph/coding.h"
#include "kernels/product.h"
#include "lowering/producer_fusion.h"

namespace clpace {
namespace {

// With more, it is better to unpack a weight once for a tile of rows.
constexpr int64_t kFewRows = 4;

int step_quads(const Product& product) {
  const std::optional<Constant>& weights = product.weights.constant;
  return weights && product.has_coded_weights() ? 8 / weights->coding->bits : 1;
}

double cost(const Product& product, const Tiling& tiling, const DeviceFacts& device) {
  const int quads = step_quads(product);
  const bool is_coded = product.has_coded_weights();
  Effort effort = product.effort(tiling);
  effort.steps = ceil_div(product.depth, 4L * quads * tiling.split);
  effort.multiplies = 16 * quads * (is_coded ? Product::kUnpackingCost : 1);
  effort.loads = quads * product.fetch_cost() + (is_coded ? 2 : 4);
  effort.registers = 48;
  return effort.nanoseconds_on(device) * local_memory_handicap(device);
}

// With a normalization for its prologue, the product's pixels are those that the kernel normalizes.
std::optional<Product> product_of(const Task& task) {
  if (!task.as<op::MatMul>()) return std::nullopt;
  if (!follows_norm(task)) return Product::of(task);
  auto [norm, bare] = parts_of(task);
  const Operand& raw = norm.inputs[0];
  bare.inputs[0] = raw.viewed(raw.view.reshaped(task.inputs[0].shape()).value_or(View()));
  return Product::of(bare);
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const std::optional<Product> product = product_of(task);
  if (!product || !product->weights.constant || product->rows > kFewRows) return;
  const DeviceFacts& device = target.device;
  const bool normalizes = follows_norm(task);
  const auto add = [&](const Tiling& tiling) {
    Choice choice{
        &variant, tiling.parameters(), cost(*product, tiling, device), {tiling.items(), 40}};
    choice.awaits_tuning = !product->has_coded_weights() && !normalizes;
    choices.push_back(choice);
  };
  // No other variant could stand in for it.
  if (normalizes) add({1, 4, 1, 1, 1});
  for (const int group : {32, 64, 128, 256, 512}) {
    const int64_t floats =
        4L * group + (normalizes ? 2L * (group + 16) + int64_t{product->depth} : 0);
    if (group > device.max_group_size || 4 * floats >= device.local_memory_bytes) break;
    for (const int column_items : {2, 4, 8, 16}) {
      const Tiling tiling{1, 4, 1, column_items, group / column_items};
      if (product->suits(tiling)) add(tiling);
    }
  }
}

void write_norm(KernelWriter& writer, const Task& norm) {
  const auto& [kind, epsilon] = *norm.as<op::Normalize>();
  writer.constant("DEPTH_QUADS", channels_of(norm.output.view) / 4);
  writer.constant("CENTRED", kind == op::Normalize::Kind::kStandardize);
  writer.real("epsilon", epsilon);
  writer.epilogue("finish_producer", norm.epilogue);
  writer.function("watch_gain", writer.watcher().gain_of_prologue(writer.arguments(), "$1", norm));
}

void write_plain_weights(KernelWriter& writer, const Product& product, const Tiling& tiling,
                         const Target& target) {
  Arguments& arguments = writer.arguments();
  const Packing panels{product.weight_format(target), Packing::Layout::kPanels,
                       tiling.group_columns(), 4};
  const std::string at = cat("(own_panel() * ", arguments.word(round_up(product.depth, 4)),
                             " + $1 + $2) * GROUP_COLUMNS + $3 - first_column()");
  const Accessor weights =
      Accessor::packed(arguments, product.weights.constant.value_or(Constant{}), panels);
  writer.returns("load_weights", weights.vector_at(4, at, LoadAs::kValues));
  writer.returns("load_scales", "1.0f");
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const Product product = product_of(task).value_or(Product{});
  KernelWriter writer(target);
  product.write(writer, tiling, target);
  writer.file("row", follows_norm(task) ? "row_from_norm.cl" : "row_in_memory.cl");
  if (follows_norm(task)) write_norm(writer, task.prologue[0]);
  writer.constant("STEP_QUADS", step_quads(product));
  if (product.has_coded_weights()) {
    const CodedMatrix weights = product.coded_weights(writer);
    writer.function("load_weights", weights.steps(4, {"own_batch()", "$1", "$2", "$3"}));
    writer.function("load_scales", weights.scales(4, {"own_batch()", "$1", "0", "$2"}));
  } else {
    write_plain_weights(writer, product, tiling, target);
  }
  return std::move(writer).finish("matvec.cl", tiling.items(), product.groups(tiling));
}

}  // namespace

Variant matvec_variant() {
  return Variant{
      "matvec", {"tile_rows", "tile_columns", "row_items", "column_items", "split"}, offer, write}
      .for_any_size();
}

}  // namespace clpace
