// Numbers and texts in a binary file. A number is 8 bytes, the lowest first. A text is its length
// and then its bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace clpace {

inline constexpr size_t kNumberBytes = 8;

class ByteWriter {
 public:
  void number(uint64_t value) {
    for (size_t i = 0; i < kNumberBytes; ++i, value >>= 8U) bytes_ += static_cast<char>(value);
  }
  void raw(std::string_view bytes) { bytes_ += bytes; }
  void text(std::string_view bytes) {
    number(bytes.size());
    raw(bytes);
  }

  std::string finish() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Throws Error in place of reading past the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  uint64_t number() {
    const std::string_view bytes = raw(kNumberBytes);
    uint64_t value = 0;
    for (size_t i = kNumberBytes; i-- > 0;) value = value << 8U | static_cast<uint8_t>(bytes[i]);
    return value;
  }
  size_t number_below(size_t limit) {
    const uint64_t value = number();
    if (value >= limit) fail("the number ", value, " is out of range");
    return static_cast<size_t>(value);
  }
  // Of items that follow, each of which takes at least a number.
  size_t count() { return number_below(rest_.size() / kNumberBytes); }
  std::string_view raw(uint64_t size) {
    if (size > rest_.size()) fail("a record ends too soon");
    const std::string_view bytes = rest_.substr(0, static_cast<size_t>(size));
    rest_.remove_prefix(bytes.size());
    return bytes;
  }
  std::string_view text() { return raw(number()); }

 private:
  std::string_view rest_;
};

}  // namespace clpace
