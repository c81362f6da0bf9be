#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace clpace::fuzz {

// Reads a fuzzer's bytes as decisions. Once they run out, each decision is the first option.
class Dice {
 public:
  explicit Dice(std::string_view bytes) : bytes_(bytes) {}

  // For a count up to 256.
  size_t below(size_t count) {
    if (bytes_.empty()) return 0;
    const auto byte = static_cast<unsigned char>(bytes_.front());
    bytes_.remove_prefix(1);
    return byte % count;
  }

  bool one_in(size_t count) { return below(count) == count - 1; }

  template <typename Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[below(items.size())];
  }

  std::string_view rest() const { return bytes_; }

 private:
  std::string_view bytes_;
};

}  // namespace clpace::fuzz
