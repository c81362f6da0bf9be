#include "ort/thresholds.h"

#include <algorithm>
#include <cstring>
#include <set>

namespace clpace::ort {
namespace {

bool is_single(const Tensor& tensor) {
  const Shape shape = tensor.shape.value_or(Shape{-1});
  return shape == Shape(shape.size(), 1);
}

std::optional<Constant> compared_with(const Node& node, const Tensor& number) {
  static const std::set<std::string> comparisons = {"Equal", "Greater", "GreaterOrEqual", "Less",
                                                    "LessOrEqual"};
  if (node.op == "Cast" && node.has_output(0) && node.outputs[0]->type == DType::kBool) {
    return Constant::of({}, std::vector<int64_t>{0}, number.known_type());
  }
  const Tensor* other = node.input(node.input(0) == &number ? 1 : 0);
  const bool compares = comparisons.count(node.op) > 0 && other != nullptr && is_single(*other) &&
                        other->type == number.type;
  return compares ? other->constant : std::nullopt;
}

// NaN lies on no side.
template <typename Number>
std::pair<bool, bool> side_of(const void* value, const void* threshold) {
  Number x{};
  Number limit{};
  std::memcpy(&x, value, sizeof x);
  std::memcpy(&limit, threshold, sizeof limit);
  return {x <= limit, x >= limit};
}

}  // namespace

std::optional<Thresholds> Thresholds::of(const Model& model, const Tensor& number) {
  const bool is_wide =
      number.type == DType::kF32 || number.type == DType::kI32 || number.type == DType::kI64;
  if (!is_wide || !is_single(number)) return std::nullopt;
  Thresholds found;
  found.type_ = number.known_type();
  for (const int reader : number.consumers) {
    const std::optional<Constant> constant = compared_with(model.nodes[reader], number);
    if (!constant) return std::nullopt;
    found.constants_.push_back(constant->bytes());
  }
  return found;
}

bool Thresholds::separate(const void* a, const void* b) const {
  const auto side = type_ == DType::kF32   ? side_of<float>
                    : type_ == DType::kI32 ? side_of<int32_t>
                                           : side_of<int64_t>;
  return std::any_of(constants_.begin(), constants_.end(), [&](const auto& constant) {
    return side(a, constant.data()) != side(b, constant.data());
  });
}

}  // namespace clpace::ort
