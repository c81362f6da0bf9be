#pragma once

#include "tflite/model.h"

// Quantized weights of at most 8 bits, as constants that keep the file's codes.
namespace clpace::tflite {

// Whether its scales are a tensor of their own, with one for each block.
bool is_blockwise(const abi::Tensor& tensor);
// The numbers that such a tensor stands for.
Constant blockwise_values(const Model& model, const abi::Tensor& tensor);

// For weights that are quantized per tensor or per channel, their steps from the zero point, or
// those times the scale. Nothing for any other tensor.
std::optional<Constant> affine_values(const abi::Tensor& tensor, bool is_scaled);

}  // namespace clpace::tflite
