#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <optional>

#include "compose/quantization.h"
#include "tflite/abi.h"

// The runtime's tensors, in the graph's terms.
namespace clpace::tflite {

Shape shape_of(const abi::Tensor& tensor);
bool has_shape(const abi::Tensor& tensor, const Shape& shape);
// How its elements are stored, with 2 and 4 bits widened. Declines the types that the graph lacks.
DType stored_type(const abi::Tensor& tensor);

inline bool is_complex(const abi::Tensor& tensor) { return tensor.type == abi::Type::kComplex64; }
// The real and the imaginary parts of such a tensor.
using ComplexParts = std::array<Value, 2>;

// real = (stored - zero point) * scale, with one pair for the tensor or one per index of an axis.
struct Levels {
  std::vector<float> scales;
  std::vector<float> zero_points;
  int axis = 0;

  bool is_symmetric() const;
  bool operator==(const Levels& other) const {
    return scales == other.scales && zero_points == other.zero_points &&
           (scales.size() == 1 || axis == other.axis);
  }
};

// Nothing unless the tensor holds integers of at most 16 bits, and is quantized.
std::optional<Levels> levels_of(const abi::Tensor& tensor);

// The same, for a tensor that must be quantized.
Levels required_levels(const abi::Tensor& tensor);
// Those levels, shaped to broadcast against x.
compose::Quantization quantization_of(Builder& b, const abi::Tensor& tensor, Value x);
// The steps in which the tensor holds these real numbers.
Value quantized_steps(Builder& b, Value real, const abi::Tensor& tensor);

// Whether its contents are part of the model file.
bool is_constant(const abi::Tensor& tensor);
// Those contents, made dense if they are sparse.
Constant contents_of(const abi::Tensor& tensor);
Constant densify(const abi::Tensor& tensor);

using OwnedIntArray = std::unique_ptr<abi::IntArray, decltype(&std::free)>;
OwnedIntArray make_int_array(const std::vector<int>& items);

}  // namespace clpace::tflite
