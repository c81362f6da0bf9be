#include "tflite/tensors.h"

#include <algorithm>
#include <cmath>
#include <new>

#include "base/error.h"
#include "graph/coding.h"
#include "graph/fold_memo.h"

namespace clpace::tflite {
namespace {

std::string type_name(abi::Type type) {
  const std::vector<std::string> names = split(
      "untyped float32 int32 uint8 int64 string bool int16 complex64 int8 float16 float64 "
      "complex128 uint64 resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8 float8",
      ' ');
  const auto code = static_cast<size_t>(type);
  return code < names.size() ? names[code] : cat("type ", code);
}

// The width of the types that hold several values in a byte, and otherwise 0.
int packed_bits(abi::Type type) {
  if (type == abi::Type::kInt2) return 2;
  return type == abi::Type::kInt4 || type == abi::Type::kUInt4 ? 4 : 0;
}

Constant packed_contents(const abi::Tensor& tensor) {
  require(tensor.sparsity == nullptr, "sparse ", type_name(tensor.type),
          " weights are not supported");
  const Constant bytes =
      Constant::borrow(DType::kU8, {static_cast<int64_t>(tensor.bytes)}, tensor.data);
  return packed_integers(bytes, packed_bits(tensor.type), stored_type(tensor), shape_of(tensor));
}

Constant read_contents(const abi::Tensor& tensor) {
  const Shape shape = shape_of(tensor);
  if (packed_bits(tensor.type) > 0) return packed_contents(tensor);
  if (tensor.sparsity != nullptr) return densify(tensor);
  const DType type = stored_type(tensor);
  require(tensor.bytes >= element_count(shape) * size_of(type), "a constant is too short");
  // Model files align their buffers only by convention.
  const bool aligned = reinterpret_cast<uintptr_t>(tensor.data) % size_of(type) == 0;
  return (aligned ? Constant::borrow : Constant::copy)(type, shape, tensor.data);
}

}  // namespace

Shape shape_of(const abi::Tensor& tensor) {
  return tensor.dims == nullptr ? Shape() : Shape(tensor.dims->begin(), tensor.dims->end());
}

bool has_shape(const abi::Tensor& tensor, const Shape& shape) {
  if (tensor.dims == nullptr) return shape.empty();
  return std::equal(shape.begin(), shape.end(), tensor.dims->begin(), tensor.dims->end());
}

DType stored_type(const abi::Tensor& tensor) {
  static const std::map<abi::Type, DType> types = {
      {abi::Type::kFloat32, DType::kF32}, {abi::Type::kFloat16, DType::kF16},
      {abi::Type::kInt32, DType::kI32},   {abi::Type::kInt64, DType::kI64},
      {abi::Type::kUInt8, DType::kU8},    {abi::Type::kInt8, DType::kI8},
      {abi::Type::kUInt16, DType::kU16},  {abi::Type::kInt16, DType::kI16},
      {abi::Type::kBool, DType::kBool}};
  if (packed_bits(tensor.type) > 0 && is_constant(tensor)) {
    return tensor.type == abi::Type::kUInt4 ? DType::kU8 : DType::kI8;
  }
  if (types.count(tensor.type) == 0) decline(type_name(tensor.type), " tensors are not supported");
  return types.at(tensor.type);
}

bool Levels::is_symmetric() const {
  return std::all_of(zero_points.begin(), zero_points.end(), [](float it) { return it == 0; });
}

std::optional<Levels> levels_of(const abi::Tensor& tensor) {
  if (is_complex(tensor)) return std::nullopt;
  const DType type = stored_type(tensor);
  const abi::Quantization& quantization = tensor.quantization;
  if (!is_narrow_integer(type)) return std::nullopt;
  if (quantization.kind == abi::Quantization::Kind::kNone) return std::nullopt;
  require(quantization.kind == abi::Quantization::Kind::kAffine,
          "only per-tensor and per-channel quantization are supported");
  require(type != DType::kU16, "quantized uint16 tensors are not supported");

  const abi::AffineQuantization* affine = quantization.affine;
  require(affine != nullptr && affine->scale != nullptr && affine->zero_point != nullptr,
          "the quantization is incomplete");
  Levels levels{{affine->scale->begin(), affine->scale->end()},
                {affine->zero_point->begin(), affine->zero_point->end()},
                affine->axis};
  if (levels.scales.empty() || (levels.scales == std::vector{0.0F} && !is_constant(tensor))) {
    return std::nullopt;
  }
  for (const float scale : levels.scales) {
    require(std::isfinite(scale) && scale >= 0, "the quantization scale is ", scale);
  }
  return levels;
}

Levels required_levels(const abi::Tensor& tensor) {
  std::optional<Levels> levels = levels_of(tensor);
  if (!levels) decline("it mixes quantized and other operands");
  return std::move(*levels);
}

compose::Quantization quantization_of(Builder& b, const abi::Tensor& tensor, Value x) {
  const Levels levels = required_levels(tensor);
  return {stored_type(tensor), compose::per_channel(b, levels.scales, x, levels.axis),
          compose::per_channel(b, levels.zero_points, x, levels.axis)};
}

Value quantized_steps(Builder& b, Value real, const abi::Tensor& tensor) {
  for (const float scale : required_levels(tensor).scales) {
    require(std::isnormal(scale), "the quantization scale is ", scale);
  }
  return compose::real_to_steps(b, real, quantization_of(b, tensor, real), Fn::kRoundHalfAway);
}

bool is_constant(const abi::Tensor& tensor) {
  return tensor.allocation_type == abi::Allocation::kReadOnly && tensor.data != nullptr;
}

Constant contents_of(const abi::Tensor& tensor) {
  return FoldMemo::content_of(&tensor, [&] { return read_contents(tensor); });
}

OwnedIntArray make_int_array(const std::vector<int>& items) {
  void* memory = std::malloc(sizeof(abi::IntArray) + items.size() * sizeof(int));
  if (memory == nullptr) throw std::bad_alloc();
  OwnedIntArray array(new (memory) abi::IntArray{static_cast<int>(items.size())}, &std::free);
  std::copy(items.begin(), items.end(), reinterpret_cast<int*>(array.get() + 1));
  return array;
}

}  // namespace clpace::tflite
