#include "base/hash.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace clpace {
namespace {

// A bijection in which each bit of the input reaches every bit of the output.
uint64_t scramble(uint64_t word) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  word = (word ^ (word >> 32U)) * kOddMultiplier;
  word = (word ^ (word >> 29U)) * kOddMultiplier;
  return word ^ (word >> 32U);
}

}  // namespace

std::string digest(const void* data, size_t size) {
  // Independent lanes keep the multiplier busy: all the weights of a model are hashed.
  using Lanes = std::array<uint64_t, 8>;
  Lanes state = {1, 2, 3, 4, 5, 6, 7, 8};
  const auto absorb = [&](size_t at, size_t bytes) {
    Lanes block{};
    std::memcpy(block.data(), static_cast<const char*>(data) + at, bytes);
    for (size_t i = 0; i < state.size(); ++i) state[i] = scramble(state[i] + block[i]);
  };
  size_t at = 0;
  for (; at + sizeof(Lanes) <= size; at += sizeof(Lanes)) absorb(at, sizeof(Lanes));
  if (at < size) absorb(at, size - at);

  std::string hex;
  for (uint64_t half : {uint64_t{size}, ~uint64_t{size}}) {
    for (const uint64_t lane : state) half = scramble(half + lane);
    for (int digit = 0; digit < 16; ++digit, half >>= 4U) hex += "0123456789abcdef"[half & 15U];
  }
  return hex;
}

}  // namespace clpace
