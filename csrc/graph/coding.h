// Quantized constants, held as the model's file holds them. Whatever reads one sees its values, and
// only the kernels that can unpack it see its codes.
#pragma once

#include "graph/tensor.h"

namespace clpace {

// value = (code - zero point) * scale
struct Coding {
  // Of a code: 2, 4 or 8. The first code of a byte lies in its lowest bits.
  int bits = 8;
  bool is_signed = true;
  // The codes are a dense tensor of this shape, in which the constant's view counts its offsets.
  Shape shape;
  // That is cut into blocks of this shape. Each table has an element for each block.
  Shape block;
  std::optional<Constant> scales;
  std::optional<Constant> zero_points;

  int64_t bytes_for(int64_t codes) const { return ceil_div(codes * bits, 8); }
  int code(const std::byte* storage, int64_t offset) const;
  // The table's element for the code at this offset.
  float look_up(const Constant& table, int64_t offset) const;
  float value(const std::byte* storage, int64_t offset) const;
  // The values of `count` codes that lie `stride` apart.
  void decode(const std::byte* storage, int64_t first, int64_t stride, int64_t count,
              float* values) const;
};

// The kI8 or kU8 integers that lie in these dense bytes, `bits` to each.
Constant packed_integers(const Constant& bytes, int bits, DType type, const Shape& shape);

// The kF32 values that 8-bit or packed integers stand for. The tables broadcast to the grid of
// blocks. With no `block`, every integer is a block.
Constant dequantized(const Constant& integers, std::optional<Constant> scales,
                     std::optional<Constant> zero_points, Shape block = {});

// For a coded constant, how many elements at a time share their scale and zero point along this
// axis of its view. Nothing if the view cuts across blocks.
std::optional<int64_t> block_along(const Constant& constant, size_t axis);

// The matrices as one that has all their columns, and is coded too. Nothing unless they are coded
// alike, with blocks down their columns.
std::optional<Constant> side_by_side(const std::vector<Constant>& parts);
// Whether `side_by_side` gives something.
bool are_coded_alike(const std::vector<Constant>& parts);

// The bytes of storage that the view reaches.
Constant stored_span(const Constant& constant);

// Equal only for codings that give the same values to the same codes.
std::string key_of(const Coding& coding);
// Equal only if the storage that the views reach holds the same values.
std::string digest_of_span(const Constant& constant);

}  // namespace clpace
