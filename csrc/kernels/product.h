#pragma once

#include "kernels/coded_matrix.h"
#include "kernels/effort.h"
#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {

// How a product is cut up: each item takes a tile, and a group is `split` planes of items.
struct Tiling {
  int tile_rows;
  int tile_columns;
  int row_items;
  int column_items;
  int split;

  static Tiling from(const Parameters& values) {
    return {values[0], values[1], values[2], values[3], values[4]};
  }
  Parameters parameters(int extra = 0) const {
    return {tile_rows, tile_columns, row_items, column_items, split, extra};
  }
  int items() const { return row_items * column_items * split; }
  int64_t group_rows() const { return int64_t{tile_rows} * row_items; }
  int64_t group_columns() const { return int64_t{tile_columns} * column_items; }
  // Local memory for adding up the planes.
  int64_t split_bytes() const { return split > 1 ? 4 * group_rows() * group_columns() * split : 0; }
};

// A convolution or a matrix multiplication, seen as `batches` products of a [rows, taps * depth]
// matrix of pixels and a [taps * depth, columns] matrix of weights. A grouped convolution has one
// batch for each group.
struct Product {
  // Nothing for other tasks, for depthwise convolutions, and if the prologue is a normalization.
  static std::optional<Product> of(const Task& task);

  Size batches = 1;
  Size rows = 1;
  Size columns = 1;
  int64_t taps = 1;
  Size depth = 1;

  // Set unless each row is just one pixel's channels.
  std::optional<op::Conv> window;
  // Two axes of batches lead each view.
  Operand pixels;   // [.., images, height, width, depth]
  Operand weights;  // [.., height, width, depth, columns]; a constant's own view agrees
  // At the present sizes, for estimates.
  bool has_vector_pixels = false;
  Shape output_shape;
  Task task;  // whose output is viewed in the same way

  // The instructions that it takes to unpack a coded weight.
  static constexpr int kUnpackingCost = 4;
  bool has_coded_weights() const { return weights.coded_block > 0; }
  CodedMatrix coded_weights(KernelWriter& writer) const {
    return {writer.arguments(), weights.constant.value_or(Constant{}), weights.coded_block};
  }

  // How many times dearer a quad of pixels is than a plain load.
  double fetch_cost() const;
  // The registers that it takes to find and load the pixels of one row.
  int registers_per_row() const;
  // In which packed weights lie, for a kernel that loads their values.
  Format weight_format(const Target& target) const {
    return weights.format.quantization ? weights.format : Format{target.float_type()};
  }
  Grid groups(const Tiling& tiling) const;
  // Whether its epilogue reads more than constants.
  bool has_tensor_operands() const;
  // All but the loop's part.
  Effort effort(const Tiling& tiling) const;
  // The prices that were fitted to the variant, on products of this kind; or nothing.
  const Prices* fitted_prices(const Variant& variant, const DeviceFacts& device) const;
  // Of a choice of a variant that has an `effort`.
  double nanoseconds(const Variant& variant, const Target& target,
                     const Parameters& parameters) const;
  // Whether each group needs one range of taps, and no tile is mostly outside the product.
  bool suits(const Tiling& tiling) const;

  // Whether the pixels reach the kernel as halves, and so need no rounding to be multiplied as
  // such.
  bool has_half_pixels() const {
    return task.prologue.empty() && pixels.format.type == DType::kF16;
  }

  // What product.cl declares. Pixels are loaded in that form, through the accessor returned, unless
  // they come from a prologue.
  std::optional<Accessor> write(KernelWriter& writer, const Tiling& tiling, const Target& target,
                                LoadAs form = LoadAs::kValues, bool sums_in_half = false) const;
  // The constant weights, packed so: the type of a cursor over their vectors, name_at(index) and
  // load_name(cursor, further).
  void write_packed_weights(KernelWriter& writer, const Packing& packing, int lanes,
                            LoadAs form = LoadAs::kValues, const std::string& type = "Weights",
                            const std::string& name = "weights") const;
  // What weights_in_place.cl declares.
  void write_weights_in_place(KernelWriter& writer, LoadAs form) const;
};

}  // namespace clpace
