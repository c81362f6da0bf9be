#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace clpace {

// IEEE 754 binary16, held in its bits.
inline float half_to_float(uint16_t half) {
  const uint32_t magnitude = half & 0x7fffU;
  const uint32_t bits = (magnitude << 13U) | (magnitude >= 0x7c00U ? 0x7f800000U : 0U);
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  // Subnormals avoid float subnormals, which the host may be flushing to zero.
  value = magnitude < 0x400U ? static_cast<float>(magnitude) * 0x1p-24F : value * 0x1p112F;
  return (half & 0x8000U) != 0 ? -value : value;
}

// Rounds to nearest, ties to even.
inline uint16_t float_to_half(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  const uint32_t sign = (bits >> 16U) & 0x8000U;
  const float size = std::abs(value);
  if (std::isnan(value)) return sign | 0x7e00U;
  if (size >= 65520.0F) return sign | 0x7c00U;
  if (size < 0x1p-14F) return sign | static_cast<uint32_t>(std::nearbyint(size * 0x1p24F));
  const uint32_t rebiased = (bits & 0x7fffffffU) - (112U << 23U);
  return sign | ((rebiased + 0xfffU + ((rebiased >> 13U) & 1U)) >> 13U);
}

}  // namespace clpace
