// In this variant's tiling, an "item" is a whole warp.
#include "kernels/pipeline.h"

namespace clpace {
namespace {

constexpr int kWarp = 32;
constexpr int kBlockRows = 8;
constexpr int kBlockColumns = 16;
constexpr int kStepQuads = 8;

// Each was within 3% of the best kernel for some layer on an H100. Odd sizes let a layer have
// nearly as many groups as the device has units.
// clang-format off
constexpr Parameters kChoices[] = {
    {16, 16, 1, 1, 8, 64, 1},  {16, 16, 2, 2, 1, 8, 0},   {16, 32, 1, 1, 4, 32, 0},
    {16, 32, 1, 1, 16, 128, 1}, {24, 32, 1, 1, 4, 32, 0},  {24, 32, 1, 1, 8, 64, 1},
    {24, 32, 1, 2, 2, 32, 0},  {24, 32, 1, 2, 2, 64, 1},  {24, 32, 1, 2, 4, 64, 1},
    {24, 64, 4, 1, 1, 8, 0},   {32, 16, 4, 1, 1, 8, 0},   {32, 48, 1, 1, 4, 64, 1},
    {40, 16, 1, 2, 2, 32, 0},  {40, 16, 1, 2, 4, 64, 1},  {40, 32, 1, 1, 8, 64, 1},
    {40, 32, 1, 2, 2, 16, 1},  {40, 32, 1, 2, 2, 64, 1},  {40, 32, 1, 4, 2, 16, 1},
    {40, 48, 1, 1, 4, 64, 1},  {48, 32, 1, 2, 4, 32, 1},  {48, 32, 1, 4, 1, 32, 1},
    {48, 32, 1, 4, 2, 32, 1},  {48, 32, 2, 2, 2, 16, 1},  {48, 64, 1, 2, 4, 32, 1},
    {48, 64, 1, 4, 2, 16, 1},
};
// clang-format on

bool bypasses(const Parameters& parameters) { return parameters[6] != 0; }

Pipeline pipeline_of(const Parameters& parameters) {
  const Tiling tiling = Tiling::from(parameters);
  const int stage = parameters[5];
  return {tiling,
          kWarp * tiling.items(),
          stage,
          tiling.group_rows() * stage / 2,
          bypasses(parameters) ? 0 : tiling.group_columns() * stage / 2,
          bypasses(parameters) ? 3 : 5,
          kBlockRows * tiling.row_items,
          /*is_asynchronous=*/true};
}

Effort effort_of(const Product& product, const Target& target, const Parameters& parameters) {
  const Pipeline pipeline = pipeline_of(parameters);
  const Tiling& tiling = pipeline.tiling;
  const int own_steps = pipeline.stage / kStepQuads / tiling.split;
  const int fragments = own_steps * 2 * (tiling.tile_columns / kBlockColumns);
  Effort effort = pipeline.effort(product, target.device);
  // As in `tensor_core`, a step's mma instructions count as two multiplies for each sum.
  effort.multiplies = 2 * effort.sums * own_steps;
  effort.local_loads = own_steps * ceil_div(tiling.tile_rows, kBlockRows);
  effort.registers =
      40 + 1.2 * effort.sums + 4 * fragments + pipeline.pixel_copies() * (product.window ? 3 : 1);
  if (bypasses(parameters)) {
    effort.loads += fragments;
    effort.steps_ahead = 1;
    effort.registers += 4 * fragments;
  } else {
    effort.local_loads += fragments;
  }
  return effort;
}

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  if (!target.half()) return;
  const std::optional<Product> product = Product::of(task);
  if (!product || !product->weights.constant || product->has_coded_weights() ||
      !Pipeline::can_copy(*product, DType::kF16, target.device))
    return;
  for (const Parameters& parameters : kChoices) {
    const Pipeline pipeline = pipeline_of(parameters);
    if (!pipeline.suits(*product, target.device)) continue;
    const auto registers = static_cast<int>(effort_of(*product, target, parameters).registers);
    choices.push_back({&variant,
                       parameters,
                       product->nanoseconds(variant, target, parameters),
                       {pipeline.group_items, registers}});
  }
}

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  const Product product = Product::of(task).value_or(Product{});
  // The choice may have been made for another size, at which the rows were aligned.
  if (!Pipeline::can_copy(product, DType::kF16, target.device))
    return tensor_core_conv_variant().write(task, target, Tiling{16, 16, 1, 1, 2}.parameters(1));
  const Pipeline pipeline = pipeline_of(parameters);
  KernelWriter writer(target);
  pipeline.write(writer, product, target);
  const Packing operands{{DType::kF16}, Packing::Layout::kLeftOperands, kBlockColumns};
  product.write_packed_weights(writer, operands, 8, LoadAs::kWords);
  writer.constant("BYPASS", bypasses(parameters));
  return std::move(writer).finish("conv_tensor_pipeline.cl", pipeline.group_items,
                                  product.groups(pipeline.tiling));
}

}  // namespace

Variant tensor_pipeline_conv_variant() {
  return Variant{
      "tensor_pipeline",
      {"tile_rows", "tile_columns", "row_warps", "column_warps", "split", "stage", "bypass"},
      offer,
      write}
      .priced_by(effort_of)
      .for_any_size();
}

}  // namespace clpace
