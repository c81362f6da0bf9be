#pragma once

#include "kernels/product.h"

namespace clpace {

// How a product's operands travel through a ring of stages in local memory, and its sums through
// bands of rows. Local memory is counted in chunks of 16 bytes.
struct Pipeline {
  Tiling tiling;
  int group_items;
  // A stage's depth in quads, and its size.
  int stage;
  int64_t pixel_chunks;
  int64_t weight_chunks;
  int most_stages;
  // The rows of a band are a multiple of this.
  int row_step;
  bool is_asynchronous;

  // Whether the pixels lie in memory in aligned chunks of this type, and the device can copy those.
  static bool can_copy(const Product& product, DType type, const DeviceFacts& device);

  int stages(const DeviceFacts& device) const;
  int band_rows(const DeviceFacts& device) const;
  // The chunks that an item copies for each stage.
  int pixel_copies() const { return static_cast<int>(ceil_div(pixel_chunks, group_items)); }
  int weight_copies() const { return static_cast<int>(ceil_div(weight_chunks, group_items)); }
  bool suits(const Product& product, const DeviceFacts& device) const;

  // All but the arithmetic's part.
  Effort effort(const Product& product, const DeviceFacts& device) const;
  // What product.cl, pipeline.cl and finish_bands.cl declare.
  void write(KernelWriter& writer, const Product& product, const Target& target) const;
};

}  // namespace clpace
