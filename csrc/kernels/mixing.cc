#include "kernels/mixing.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace clpace {
namespace {

// Whether one item fills the device's vector registers by itself, and so is best left alone.
bool has_wide_items(const DeviceFacts& device) {
  return device.type == DeviceFacts::Type::kCpu && device.float_vector_width > 1;
}

}  // namespace

int64_t Mixing::own_sums() const { return 4 * ceil_div(ceil_div(channels, 4), group) * rows; }

int64_t Mixing::shared_vectors() const {
  return 4 * std::max<int64_t>(ceil_div(channels, 4), group) + group + 16;
}

bool Mixing::fits(const DeviceFacts& device, int64_t more_vectors) const {
  if (group == 1) return rows == 1 || has_wide_items(device);
  return group <= device.max_group_size &&
         (shared_vectors() + more_vectors) * rows * 4 <= device.local_memory_bytes;
}

double Mixing::distance_from(int best_group, int best_rows) const {
  return 1 + std::abs(std::log2(1.0 * group / best_group)) +
         std::abs(std::log2(1.0 * rows / best_rows));
}

void Mixing::write(KernelWriter& writer, const Operand& matrices) const {
  const Shape& strides = matrices.view.strides;
  writer.constant("ROWS", rows);
  writer.type("Rows", rows == 1 ? "float" : cat("float", rows));
  writer.constant("LINE_QUADS", ceil_div(channels, 4));
  writer.size("line_stride", strides[strides.size() - 2]);
  writer.load("load_line", matrices);
}

int cpu_mixing_group(const DeviceFacts& device) { return has_wide_items(device) ? 1 : 32; }

int most_mixed_rows(const DeviceFacts& device) {
  if (has_wide_items(device)) return std::clamp(device.float_vector_width, 4, 16);
  return device.type != DeviceFacts::Type::kCpu && device.family.registers >= 96 ? 8 : 4;
}

}  // namespace clpace
