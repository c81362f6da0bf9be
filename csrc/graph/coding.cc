#include "graph/coding.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "graph/memo.h"

namespace clpace {
namespace {

bool varies_along(const std::optional<Constant>& table, size_t axis) {
  return table && table->view.shape[axis] > 1 && table->view.strides[axis] != 0;
}

bool varies_along(const Coding& coding, size_t axis) {
  return varies_along(coding.scales, axis) || varies_along(coding.zero_points, axis);
}

// Evenly spaced codes that follow one axis of the stored tensor, and stay within it.
struct Run {
  size_t axis;
  int64_t start;
};

std::optional<Run> run_of(const Coding& coding, int64_t first, int64_t stride, int64_t count) {
  int64_t spacing = 1;
  for (size_t axis = coding.shape.size(); axis-- > 0; spacing *= coding.shape[axis]) {
    if (spacing != stride || coding.shape[axis] == 1) continue;
    const int64_t start = first / stride % coding.shape[axis];
    if (start + count <= coding.shape[axis]) return Run{axis, start};
  }
  return std::nullopt;
}

std::string digest_of_bytes(const Constant& span) {
  return digest(span.storage.get() + span.view.offset, span.view.shape[0]);
}

}  // namespace

int Coding::code(const std::byte* storage, int64_t offset) const {
  const auto bit = static_cast<uint64_t>(offset * bits);
  const unsigned range = 1U << static_cast<unsigned>(bits);
  const unsigned field = (static_cast<unsigned>(storage[bit / 8]) >> (bit % 8)) & (range - 1);
  return static_cast<int>(is_signed && field >= range / 2 ? field - range : field);
}

float Coding::look_up(const Constant& table, int64_t offset) const {
  int64_t position = table.view.offset;
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) {
    const int64_t stride = table.view.strides[axis];
    if (stride != 0) position += offset % shape[axis] / block[axis] * stride;
  }
  return table.float_at(position);
}

float Coding::value(const std::byte* storage, int64_t offset) const {
  auto number = static_cast<float>(code(storage, offset));
  if (zero_points) number -= look_up(*zero_points, offset);
  return scales ? number * look_up(*scales, offset) : number;
}

void Coding::decode(const std::byte* storage, int64_t first, int64_t stride, int64_t count,
                    float* values) const {
  const std::optional<Run> run = run_of(*this, first, stride, count);
  if (!run) {
    for (int64_t i = 0; i < count; ++i) values[i] = value(storage, first + i * stride);
    return;
  }
  const auto reader = [&](const std::optional<Constant>& table, float otherwise) {
    const bool varies = varies_along(table, run->axis);
    const float at_first = table ? look_up(*table, first) : otherwise;
    return [&, varies, at_first](int64_t at) { return varies ? look_up(*table, at) : at_first; };
  };
  const auto scale_at = reader(scales, 1);
  const auto zero_point_at = reader(zero_points, 0);
  const int64_t length = varies_along(*this, run->axis) ? block[run->axis] : shape[run->axis];
  for (int64_t i = 0; i < count;) {
    const float scale = scale_at(first + i * stride);
    const float zero_point = zero_point_at(first + i * stride);
    for (const int64_t end = std::min(count, i + length - (run->start + i) % length); i < end;
         ++i) {
      values[i] = (static_cast<float>(code(storage, first + i * stride)) - zero_point) * scale;
    }
  }
}

Constant packed_integers(const Constant& bytes, int bits, DType type, const Shape& shape) {
  require(bits == 2 || bits == 4 || bits == 8, bits, "-bit weights are not implemented");
  const Coding coding{bits, type == DType::kI8, shape};
  require(size_of(bytes.type) == 1 && !bytes.coding && bytes.view.is_dense() &&
              element_count(bytes.view.shape) == coding.bytes_for(element_count(shape)),
          "the ", bits, "-bit weights do not match their shape ", shape);
  return {type,
          View::dense(shape),
          {bytes.storage, bytes.storage.get() + bytes.view.offset},
          std::make_shared<Coding>(coding)};
}

Constant dequantized(const Constant& integers, std::optional<Constant> scales,
                     std::optional<Constant> zero_points, Shape block) {
  require(integers.type == DType::kI8 || integers.type == DType::kU8, "its weights are ",
          name_of(integers.type));
  const Shape& shape = integers.view.shape;
  const bool is_in_order = integers.view.is_dense() && integers.view.offset == 0;
  Constant result =
      is_in_order ? integers : Constant::copy(integers.type, shape, integers.bytes().data());

  if (block.empty()) block.assign(shape.size(), 1);
  Shape grid = shape;
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    require(block[axis] > 0, "the block size is ", block[axis]);
    block[axis] = std::clamp<int64_t>(shape[axis], 1, block[axis]);
    grid[axis] = ceil_div(shape[axis], block[axis]);
  }
  for (std::optional<Constant>* table : {&scales, &zero_points}) {
    if (!*table) continue;
    View& view = (*table)->view;
    require(broadcast_shapes(view.shape, grid) == grid, "scales or zero points of shape ",
            view.shape, " do not fit ", grid, " blocks");
    view = view.broadcast_to(grid);
  }
  const Coding coding{result.coding ? result.coding->bits : 8,
                      integers.type == DType::kI8,
                      shape,
                      std::move(block),
                      std::move(scales),
                      std::move(zero_points)};
  return {DType::kF32, View::dense(shape), result.storage, std::make_shared<Coding>(coding)};
}

std::optional<int64_t> block_along(const Constant& constant, size_t axis) {
  const Coding& coding = *constant.coding;
  const auto& [shape, strides, offset] = constant.view;
  const Axes stored_axes = identity_order(coding.shape.size());
  const auto varies = [&](int stored) { return varies_along(coding, stored); };
  if (std::none_of(stored_axes.begin(), stored_axes.end(), varies)) return shape[axis];

  // If each axis follows a stored one of its own, every line along `axis` meets the blocks alike.
  std::vector<bool> is_taken(coding.shape.size());
  int64_t block = shape[axis];
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1 || strides[i] == 0) continue;
    const std::optional<Run> run = run_of(coding, offset, strides[i], shape[i]);
    if (!run || is_taken[run->axis]) return std::nullopt;
    is_taken[run->axis] = true;
    if (i != axis || !varies_along(coding, run->axis)) continue;
    if (run->start % coding.block[run->axis] != 0) return std::nullopt;
    block = std::min<int64_t>(block, coding.block[run->axis]);
  }
  return block;
}

Constant stored_span(const Constant& constant) {
  const auto [first, last] = constant.view.extent();
  const int64_t bits = constant.coding ? constant.coding->bits : 8 * size_of(constant.type);
  const int64_t start = first * bits / 8;
  return {DType::kU8, {{ceil_div((last + 1) * bits, 8) - start}, {1}, start}, constant.storage};
}

std::string key_of(const Coding& coding) {
  std::string key = cat(coding.bits, coding.is_signed ? 's' : 'u', coding.shape, coding.block);
  for (const std::optional<Constant>* table : {&coding.scales, &coding.zero_points}) {
    key += '/';
    if (*table)
      key += cat(name_of((*table)->type), (*table)->view.strides, digest_of_span(**table));
  }
  return key;
}

std::string digest_of_span(const Constant& constant) {
  static auto& digest_of = *new ConstantMemo<std::string>(digest_of_bytes);  // outlives exit
  const std::string bytes = digest_of(stored_span(constant));
  return constant.coding ? cat(bytes, constant.view.offset, ' ', key_of(*constant.coding)) : bytes;
}

}  // namespace clpace
