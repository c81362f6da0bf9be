#include <cmath>

#include "kernels/pipeline.h"

namespace clpace {
namespace {

// Each was within 3% of the best kernel for some layer on an H100. Odd sizes let a layer have
// nearly as many groups as the device has units.
// clang-format off
constexpr Parameters kChoices[] = {
    {2, 4, 4, 4, 8, 32},   {2, 4, 4, 8, 4, 16},   {2, 4, 8, 8, 2, 8},    {2, 4, 8, 8, 4, 16},
    {2, 4, 16, 4, 2, 8},   {4, 4, 4, 4, 8, 16},   {4, 4, 8, 4, 4, 8},    {4, 4, 8, 16, 1, 8},
    {4, 8, 4, 4, 8, 16},   {4, 8, 4, 4, 16, 16},  {4, 8, 16, 8, 1, 4},   {4, 12, 8, 4, 4, 8},
    {5, 8, 4, 4, 16, 16},  {5, 8, 4, 8, 4, 16},   {5, 8, 8, 4, 4, 16},   {5, 8, 8, 4, 8, 16},
    {5, 8, 8, 16, 2, 8},   {5, 12, 8, 4, 4, 16},  {6, 8, 4, 4, 8, 16},   {6, 8, 4, 8, 4, 16},
    {6, 8, 4, 8, 8, 16},   {6, 8, 4, 16, 4, 8},   {6, 8, 8, 8, 2, 4},    {6, 8, 8, 16, 2, 8},
    {6, 8, 16, 16, 1, 4},  {7, 8, 4, 4, 8, 16},   {7, 8, 4, 8, 4, 16},   {7, 8, 8, 8, 2, 8},
    {7, 8, 16, 8, 1, 4},   {7, 12, 4, 4, 8, 8},   {8, 8, 8, 8, 2, 8},    {8, 8, 8, 16, 1, 4},
};
// clang-format on

Pipeline pipeline_of(const Product& product, const Target& target, const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const int stage = parameters[5];
  const bool is_asynchronous = product.weight_format(target).type == DType::kF32 &&
                               Pipeline::can_copy(product, DType::kF32, target.device);
  return {tiling,
          tiling.items(),
          stage,
          tiling.group_rows() * stage,
          tiling.group_columns() * stage,
          is_asynchronous ? 4 : 2,
          tiling.row_items,
          is_asynchronous};
}

// The sums, the operands of one step, and what waits to be stored in the next stage.
Footprint footprint(const Product& product, const Pipeline& pipeline) {
  const int sums = pipeline.tiling.tile_rows * pipeline.tiling.tile_columns;
  const int held = 4 * (pipeline.pixel_copies() + pipeline.weight_copies());
  const int copying = held + product.registers_per_row() * pipeline.pixel_copies();
  return {pipeline.group_items,
          40 + sums + 4 * pipeline.tiling.tile_rows + (pipeline.is_asynchronous ? 0 : copying),
          sums};
}

Effort effort_of(const Product& product, const Target& target, const Parameters& parameters) {
  const Pipeline pipeline = pipeline_of(product, target, parameters);
  const Tiling& tiling = pipeline.tiling;
  const int own_quads = pipeline.stage / tiling.split;
  Effort effort = pipeline.effort(product, target.device);
  effort.multiplies = 4 * effort.sums * own_quads;
  effort.local_loads = (tiling.tile_rows + tiling.tile_columns) * own_quads;
  effort.registers = footprint(product, pipeline).registers;
  return effort;
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const std::optional<Product> product = Product::of(task);
  if (!product || !product->weights.constant || product->has_coded_weights()) return;
  // The spare lanes of a tap's last quad meet zero weights, which only a finite value survives.
  if (product->window && !std::isfinite(product->window->pad_value)) return;
  const DeviceFacts& device = target.device;
  const bool is_priced = product->fitted_prices(variant, device) != nullptr;
  for (const Parameters& parameters : kChoices) {
    const Pipeline pipeline = pipeline_of(*product, target, parameters);
    if (!pipeline.suits(*product, device)) continue;
    const double cost =
        product->nanoseconds(variant, target, parameters) * local_memory_handicap(device);
    // Through registers it has not been seen to beat `tiled`.
    const bool awaits_tuning = !is_priced || (device.tensor_cores && !pipeline.is_asynchronous);
    choices.push_back({&variant, parameters, cost, footprint(*product, pipeline), awaits_tuning});
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Product product = Product::of(task).value_or(Product{});
  const Pipeline pipeline = pipeline_of(product, target, parameters);
  const Tiling& tiling = pipeline.tiling;
  KernelWriter writer(target);
  pipeline.write(writer, product, target);
  product.write_packed_weights(
      writer, {product.weight_format(target), Packing::Layout::kPanels, tiling.group_columns(), 4},
      4);
  return std::move(writer).finish("conv_pipelined.cl", tiling.items(), product.groups(tiling));
}

}  // namespace

Variant pipelined_conv_variant() {
  return Variant{"pipelined",
                 {"tile_rows", "tile_columns", "row_items", "column_items", "split", "stage"},
                 offer,
                 write}
      .priced_by(effort_of)
      .for_any_size();
}

}  // namespace clpace
