#include "kernels/pipeline.h"

#include <algorithm>

namespace clpace {
namespace {

constexpr int64_t kChunkBytes = 16;

// A driver may need a few bytes itself, and the ring is aligned.
int64_t room_in_chunks(const DeviceFacts& device) {
  return (device.local_memory_bytes - 128) / kChunkBytes;
}

int64_t band_chunks(const Tiling& tiling, int rows) {
  return (tiling.group_columns() / 4 + 1) * tiling.split * rows;
}

// The length of each part, when a count is cut into as few equal parts as the limit allows.
int even_share(int64_t count, int64_t limit) {
  return static_cast<int>(ceil_div(count, ceil_div(count, limit)));
}

// Only loads of whole tensors are slow enough to repay the code for eight.
int64_t most_quads_together(const Product& product) {
  return product.has_tensor_operands() ? 8 : 4;
}

}  // namespace

bool Pipeline::can_copy(const Product& product, DType type, const DeviceFacts& device) {
  const Format& format = product.pixels.format;
  return device.tensor_cores && product.task.prologue.empty() && format.type == type &&
         format.storage == Storage::kBuffer && !format.quantization &&
         (!product.window || product.window->pad_value == 0) &&
         is_vectorizable(product.pixels.view, kChunkBytes / format.element_bytes());
}

int Pipeline::stages(const DeviceFacts& device) const {
  const int64_t room = room_in_chunks(device) / (pixel_chunks + weight_chunks);
  return static_cast<int>(std::min<int64_t>(room, most_stages));
}

int Pipeline::band_rows(const DeviceFacts& device) const {
  const int64_t room = room_in_chunks(device) / band_chunks(tiling, row_step);
  return room > 0 ? row_step * even_share(tiling.group_rows() / row_step, room) : 0;
}

bool Pipeline::suits(const Product& product, const DeviceFacts& device) const {
  const int64_t quads = product.taps * ceil_div(product.depth, 4);
  return group_items <= device.max_group_size && stage < 2 * std::max<int64_t>(quads, 8) &&
         stages(device) >= 2 && band_rows(device) > 0 && product.suits(tiling);
}

Effort Pipeline::effort(const Product& product, const DeviceFacts& device) const {
  Effort effort = product.effort(tiling);
  const int64_t results = tiling.group_rows() * tiling.group_columns();
  effort.group_items = group_items;
  effort.sums = static_cast<double>(results * tiling.split) / group_items;
  effort.steps = ceil_div(product.taps * ceil_div(product.depth, 4), stage);
  effort.steps_ahead = stages(device) - 1;
  // Finding a pixel in a window takes as long as copying it.
  effort.loads = pixel_copies() * product.fetch_cost() * (product.window ? 2 : 1) + weight_copies();
  effort.finishing_rounds = ceil_div(results / 4, group_items * most_quads_together(product));
  return effort;
}

void Pipeline::write(KernelWriter& writer, const Product& product, const Target& target) const {
  const std::optional<Accessor> pixels = product.write(writer, tiling, target);
  writer.constant("STAGE", stage);
  writer.constant("STAGES", stages(target.device));
  writer.divisor("quads_per_tap", ceil_div(product.depth, 4));
  writer.constant("ASYNCHRONOUS", is_asynchronous);
  writer.file("instructions", is_asynchronous ? "ptx.cl" : "");
  writer.returns("pixel_address",
                 is_asynchronous && pixels ? pixels->address("const void", "$1") : "0");
  const int rows = band_rows(target.device);
  const int64_t own_quads = ceil_div(rows * tiling.group_columns() / 4, group_items);
  writer.constant("BAND_ROWS", rows);
  writer.constant("TOGETHER", even_share(own_quads, most_quads_together(product)));
}

}  // namespace clpace
