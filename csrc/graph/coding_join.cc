// Merged products, such as those for queries, keys and values, keep their weights coded.
#include <algorithm>

#include "graph/coding.h"
#include "graph/limits.h"

namespace clpace {
namespace {

using Table = std::optional<Constant> Coding::*;

bool are_alike(const Constant& a, const Constant& b) {
  if (!b.coding || b.type != DType::kF32 || b.view.shape.size() != 2) return false;
  const auto type_of = [](const Constant& part, Table table) {
    const std::optional<Constant>& numbers = (*part.coding).*table;
    return numbers ? std::optional(numbers->type) : std::nullopt;
  };
  return a.coding->bits == b.coding->bits && a.coding->is_signed == b.coding->is_signed &&
         type_of(a, &Coding::scales) == type_of(b, &Coding::scales) &&
         type_of(a, &Coding::zero_points) == type_of(b, &Coding::zero_points) &&
         block_along(a, 0) == block_along(b, 0);
}

// Calls `use` with a part and an offset in it, for every `step` rows of each column in turn.
template <typename Use>
void by_columns(const std::vector<Constant>& parts, int64_t step, const Use& use) {
  for (const Constant& part : parts) {
    const auto& [shape, strides, offset] = part.view;
    for (int64_t column = 0; column < shape[1]; ++column) {
      for (int64_t row = 0; row < shape[0]; row += step) {
        use(part, offset + row * strides[0] + column * strides[1]);
      }
    }
  }
}

Constant joined_codes(const std::vector<Constant>& parts, const Shape& shape) {
  const Coding& coding = *parts[0].coding;
  const auto bits = static_cast<unsigned>(coding.bits);
  const int64_t size = coding.bytes_for(element_count(shape));
  std::vector<uint8_t> bytes(host_bytes(size));
  uint64_t bit = 0;
  by_columns(parts, 1, [&](const Constant& part, int64_t offset) {
    const auto code = static_cast<unsigned>(part.coding->code(part.storage.get(), offset));
    bytes[bit / 8] |= (code & ((1U << bits) - 1)) << (bit % 8);
    bit += bits;
  });
  return packed_integers(Constant::copy(DType::kU8, {size}, bytes.data()), coding.bits,
                         coding.is_signed ? DType::kI8 : DType::kU8, shape);
}

std::optional<Constant> joined_table(const std::vector<Constant>& parts, Table table,
                                     const Shape& shape, int64_t block) {
  const std::optional<Constant>& first = (*parts[0].coding).*table;
  if (!first) return std::nullopt;
  std::vector<float> numbers;
  by_columns(parts, block, [&](const Constant& part, int64_t offset) {
    const std::optional<Constant>& own = (*part.coding).*table;
    if (own) numbers.push_back(part.coding->look_up(*own, offset));
  });
  const auto is_first = [&](float number) { return number == numbers[0]; };
  if (std::all_of(numbers.begin(), numbers.end(), is_first)) {
    return Constant::of({}, std::vector{numbers[0]}, first->type);
  }
  return Constant::of({shape[0], ceil_div(shape[1], block)}, numbers, first->type);
}

}  // namespace

bool are_coded_alike(const std::vector<Constant>& parts) {
  const auto is_like_first = [&](const Constant& part) { return are_alike(parts[0], part); };
  return std::all_of(parts.begin(), parts.end(), is_like_first) &&
         block_along(parts[0], 0).value_or(1) != 1;
}

std::optional<Constant> side_by_side(const std::vector<Constant>& parts) {
  if (!are_coded_alike(parts)) return std::nullopt;
  const int64_t block = block_along(parts[0], 0).value_or(1);

  Shape shape = {0, parts[0].view.shape[0]};
  for (const Constant& part : parts) shape[0] += part.view.shape[1];
  Constant joined =
      dequantized(joined_codes(parts, shape), joined_table(parts, &Coding::scales, shape, block),
                  joined_table(parts, &Coding::zero_points, shape, block), {1, block});
  joined.view = joined.view.transposed({1, 0});
  return joined;
}

}  // namespace clpace
