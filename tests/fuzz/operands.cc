#include "operands.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace clpace::fuzz {

uint32_t bits_of(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

Operands::Operands(Dice& dice)
    : dice_(dice),
      loyalty_(dice.pick<size_t>({64, 16, 8, 4})),
      type_(dice.one_in(3) ? any_type() : DType::kF32),
      rank_(dice.pick({4, 4, 4, 2, 3, 1, 0, 5})),
      size_(dice.pick({1, 1, 1, 2, 2, 3, 4, 8})) {}

DType Operands::any_type() {
  return static_cast<DType>(dice_.below(static_cast<size_t>(DType::kU16) + 1));
}

DType Operands::type() { return strays() ? any_type() : type_; }

int64_t Operands::size() { return strays() ? odd_size() : size_; }

int64_t Operands::odd_size() {
  return dice_.pick<int64_t>(
      {0, 0, 1, 1, 2, 3, 4, 5, 6, 9, kMaxElements / 4, kMaxElements, INT32_MAX});
}

int64_t Operands::integer() {
  return strays() ? odd_integer() : dice_.pick<int64_t>({1, 1, 0, size_});
}

int64_t Operands::odd_integer() {
  if (!dice_.one_in(2)) return static_cast<int64_t>(dice_.below(12)) - 5;
  // Nothing in between, which would be accepted and take long.
  return dice_.pick<int64_t>({kMaxElements, -kMaxElements, INT32_MAX, INT32_MIN, 4 * kMaxElements,
                              INT64_MAX / 2 + 1, INT64_MAX, INT64_MIN});
}

float Operands::real() { return strays() ? odd_real() : dice_.pick({1.0F, 2.0F, 0.5F}); }

float Operands::odd_real() {
  return dice_.pick({0.0F, -1.0F, 0.3F, 1e-9F, 1e-40F, 1e9F, 1e30F, -1e30F, INFINITY, NAN});
}

int64_t Operands::list_length() {
  if (strays()) return static_cast<int64_t>(dice_.below(20));
  const int64_t spatial = std::max<int64_t>(rank_ - 2, 0);
  return dice_.pick<int64_t>({rank_, rank_, 1, 2 * rank_, spatial, spatial, 2 * spatial, size_});
}

std::vector<int64_t> Operands::integers() {
  std::vector<int64_t> values(list_length(), integer());
  if (dice_.one_in(8)) {
    const Axes order = identity_order(values.size());
    values.assign(order.rbegin(), order.rend());
  }
  for (int64_t& value : values) value = strays() ? integer() : value;
  return values;
}

std::vector<float> Operands::reals() {
  std::vector<float> values(list_length());
  for (float& value : values) value = real();
  return values;
}

std::optional<Constant> Operands::contents(DType type, const Shape& shape) {
  double reach = 1;
  for (const int64_t size : shape) reach *= std::max<double>(size, 1);
  if (reach > 1000 || shape.size() > kMaxRank) return std::nullopt;
  const auto count = static_cast<size_t>(element_count(shape));
  if (is_float(type)) return Constant::of(shape, std::vector<float>(count, real()), type);
  return Constant::of(shape, std::vector<int64_t>(count, integer()), type);
}

MadeUp Operands::next() {
  // Starts, ends and steps, or scales and zero points, come as a row of like operands.
  if (last_ && last_->contents && dice_.one_in(2)) {
    return {last_->type, last_->shape, contents(last_->type, last_->shape)};
  }
  return last_.emplace(unrelated());
}

MadeUp Operands::unrelated() {
  const auto listed = [](const auto& values, DType type) {
    const Shape shape = {static_cast<int64_t>(values.size())};
    return MadeUp{type, shape, Constant::of(shape, values, type)};
  };
  const DType index_type = dice_.pick({DType::kI32, DType::kI64});
  const bool is_data = !last_ && !dice_.one_in(4);
  MadeUp made{type()};
  switch (is_data ? 0 : dice_.below(10)) {
    case 4:
    case 5:
    case 6:
      return listed(integers(), index_type);
    case 7:
      return listed(reals(), DType::kF32);
    case 8:
      return {index_type, {}, contents(index_type, {})};
    case 9:
      break;
    default:
      made.shape.resize(strays() ? dice_.below(10) : rank_);
      for (Size& length : made.shape) length = size();
      if (dice_.one_in(16)) made.type = dice_.pick({DType::kBool, index_type});
  }
  if (dice_.one_in(is_data ? 6 : 2)) made.contents = contents(made.type, made.shape);
  return made;
}

}  // namespace clpace::fuzz
