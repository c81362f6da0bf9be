// Quantized tensors and weights stay 8 bits wide in memory.
#pragma once

#include "lowering/task.h"

namespace clpace {

// The 8-bit format that holds these levels and zero exactly, if there is one.
std::optional<Format> byte_format(const Levels& levels);

// For each value, whether only elementwise work lies between it and a quantized tensor. It may then
// be a sum of steps, which is too large for a half.
std::vector<bool> values_being_quantized(const Graph& graph);

// If the task multiplies quantized pixels by constants that are whole numbers but for a scale for
// each output channel, gives it those numbers in 8 bits, and has its epilogue apply the scales.
void quantize_weights(Task& task);

// Has a matrix product or a lookup of rows unpack its coded constant as it goes, if the blocks run
// along the depth or the rows.
void keep_weights_coded(Task& task);

// Undoes that for products of many rows by weights of 8 bits and a scale for each column, if all of
// those then fit in `room` bytes. Such a product is bound by arithmetic, and tensor cores take
// only halves.
void widen_busy_weights(Lowered& lowered, int64_t room);

// As `lower`, but what products read of quantized tensors and weights lies in memory as floats.
Lowered lower_without_bytes(const Graph& graph, DType float_storage,
                            const Treatments& treatments = {});

}  // namespace clpace
