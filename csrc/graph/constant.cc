#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/half.h"
#include "graph/coding.h"
#include "graph/limits.h"
#include "graph/tensor.h"

namespace clpace {
namespace {

struct Half {
  uint16_t bits;
};
struct Flag {
  uint8_t byte;
};

// Calls `use` with an object of the type in which `type` is stored.
template <typename Use>
auto with_stored_type(DType type, Use use) {
  switch (type) {
    case DType::kF32:
      return use(float{});
    case DType::kF16:
      return use(Half{});
    case DType::kI8:
      return use(int8_t{});
    case DType::kU8:
      return use(uint8_t{});
    case DType::kI16:
      return use(int16_t{});
    case DType::kU16:
      return use(uint16_t{});
    case DType::kI32:
      return use(int32_t{});
    case DType::kI64:
      return use(int64_t{});
    case DType::kBool:
      break;
  }
  return use(Flag{});
}

// The rules of Fn::kCast.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(half_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return convert<To>(value.byte != 0 ? 1 : 0);
  } else if constexpr (std::is_same_v<To, Half>) {
    return {float_to_half(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Flag>) {
    return {value != 0};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(std::max(value, static_cast<From>(Limits::min())));
  } else {
    return static_cast<To>(value);
  }
}

// Calls `use` with the address, the length and the stride in bytes of each row, in row-major order.
template <typename Use>
void for_each_row(const Constant& constant, Use use) {
  if (element_count(constant.view.shape) == 0) return;
  View rows = constant.view.collapsed();
  int64_t length = 1;
  int64_t stride = 0;
  if (!rows.shape.empty()) {
    length = std::exchange(rows.shape.back(), 1);
    stride = rows.strides.back();
  }
  const auto size = static_cast<int64_t>(size_of(constant.type));
  for (const int64_t row : rows.offsets())
    use(constant.storage.get() + row * size, length, stride * size);
}

// The same for each element.
template <typename Use>
void for_each_element(const Constant& constant, Use use) {
  for_each_row(constant, [&](const std::byte* row, int64_t length, int64_t stride) {
    for (int64_t i = 0; i < length; ++i) use(row + i * stride);
  });
}

std::vector<float> decoded(const Constant& constant) {
  std::vector<float> values(element_count(constant.view.shape));
  if (values.empty()) return values;
  View rows = constant.view;
  auto last = static_cast<int>(rows.shape.size()) - 1;
  while (last >= 0 && rows.shape[last] == 1) --last;
  const int64_t length = last < 0 ? Size(1) : std::exchange(rows.shape[last], 1);
  const int64_t stride = last < 0 ? Size(0) : rows.strides[last];
  float* next = values.data();
  for (const int64_t row : rows.offsets()) {
    constant.coding->decode(constant.storage.get(), row, stride, length, next);
    next += length;
  }
  return values;
}

template <typename To>
std::vector<To> converted(const Constant& constant) {
  std::vector<To> values(element_count(constant.view.shape));
  with_stored_type(constant.type, [&](auto stored) {
    for_each_element(constant, [&, next = values.data()](const std::byte* at) mutable {
      std::memcpy(&stored, at, sizeof stored);  // model files do not align their tensors
      *next++ = convert<To>(stored);
    });
  });
  return values;
}

template <typename Stored>
Constant owning(DType type, const Shape& shape, std::vector<Stored> values) {
  const auto owner = std::make_shared<std::vector<Stored>>(std::move(values));
  return {type,
          View::dense(shape.pinned()),
          {owner, reinterpret_cast<const std::byte*>(owner->data())}};
}

template <typename From>
Constant stored_as(DType type, const Shape& shape, const std::vector<From>& values) {
  return with_stored_type(type, [&](auto stored) {
    std::vector<decltype(stored)> items(values.size());
    std::transform(values.begin(), values.end(), items.begin(), convert<decltype(stored), From>);
    return owning(type, shape, std::move(items));
  });
}

// All the codes are kept, since their offsets tell which block each is in.
Constant with_own_codes(Constant constant) {
  Coding coding = *constant.coding;
  if (constant.storage && constant.storage.use_count() == 0) {
    const Shape bytes = {coding.bytes_for(element_count(coding.shape))};
    constant.storage = Constant::copy(DType::kU8, bytes, constant.storage.get()).storage;
  }
  if (coding.scales) coding.scales = coding.scales->owned();
  if (coding.zero_points) coding.zero_points = coding.zero_points->owned();
  constant.coding = std::make_shared<Coding>(std::move(coding));
  return constant;
}

}  // namespace

Constant Constant::borrow(DType type, const Shape& shape, const void* data) {
  element_count(shape);
  return {type, View::dense(shape), {std::shared_ptr<void>(), static_cast<const std::byte*>(data)}};
}

Constant Constant::copy(DType type, const Shape& shape, const void* data) {
  return owning(type, shape, borrow(type, shape, data).bytes());
}

Constant Constant::of(const Shape& shape, const std::vector<float>& values, DType type) {
  return stored_as(type, shape, values);
}

Constant Constant::of(const Shape& shape, const std::vector<int64_t>& values, DType type) {
  return stored_as(type, shape, values);
}

Constant Constant::owned() const {
  if (coding) return with_own_codes(*this);
  if (storage.use_count() > 0 || element_count(view.shape) == 0) return *this;
  const auto [first, last] = view.extent();
  Constant span = copy(type, {last - first + 1}, storage.get() + first * size_of(type));
  span.view = {view.shape, view.strides, view.offset - first};
  return span;
}

Constant Constant::without_open_repeats() const {
  Constant once = *this;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis].is_open() && view.strides[axis] == 0) once.view.shape[axis] = 1;
  }
  return once;
}

std::vector<float> Constant::floats() const {
  return coding ? decoded(*this) : converted<float>(*this);
}

std::vector<int64_t> Constant::integers() const {
  return converted<int64_t>(coding ? owning(DType::kF32, view.shape, floats()) : *this);
}

float Constant::float_at(int64_t offset) const {
  if (coding) return coding->value(storage.get(), offset);
  return with_stored_type(type, [&](auto stored) {
    std::memcpy(&stored, storage.get() + offset * sizeof stored, sizeof stored);
    return convert<float>(stored);
  });
}

std::vector<std::byte> Constant::bytes() const {
  if (coding) return of(view.shape, floats(), type).bytes();
  std::vector<std::byte> all(host_bytes(element_count(view.shape) * size_of(type)));
  with_stored_type(type, [&](auto stored) {
    std::byte* next = all.data();
    for_each_row(*this, [&](const std::byte* row, int64_t length, int64_t stride) {
      if (stride == sizeof stored) {
        next = std::copy_n(row, length * stride, next);
        return;
      }
      for (int64_t i = 0; i < length; ++i)
        next = std::copy_n(row + i * stride, sizeof stored, next);
    });
  });
  return all;
}

}  // namespace clpace
