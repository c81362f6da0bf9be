#pragma once

#include "graph/tensor.h"
#include "tflite/abi.h"

namespace clpace::tflite {

// Expands a sparse constant. Declines one whose index does not fit its shape or its data.
Constant densify(const abi::Tensor& tensor);

}  // namespace clpace::tflite
