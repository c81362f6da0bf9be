#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace clpace {

inline constexpr size_t kDigestLength = 32;

// A 128-bit digest as 32 hex digits. It names content and catches damage; it is not cryptographic.
std::string digest(const void* data, size_t size);
inline std::string digest(std::string_view text) { return digest(text.data(), text.size()); }

}  // namespace clpace
