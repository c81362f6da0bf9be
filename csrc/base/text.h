#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace clpace {

// The shortest text that reads back as the same number, whatever the process's locale.
std::string format_number(double value);

inline void append_text(std::string& text, std::string_view part) { text += part; }

template <typename Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
void append_text(std::string& text, Number number) {
  if constexpr (std::is_same_v<Number, char>) {
    text += number;
  } else if constexpr (std::is_floating_point_v<Number>) {
    text += format_number(number);
  } else {
    text += std::to_string(number);
  }
}

template <typename Items>
std::string join(const Items& items, std::string_view separator);

template <typename Item>
void append_text(std::string& text, const std::vector<Item>& items) {
  text += '[' + join(items, ",") + ']';
}

template <typename Items>
std::string join(const Items& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    append_text(text, item);
    before = separator;
  }
  return text;
}

// Concatenates strings, numbers and vectors of them.
template <typename... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

std::string lowercase(std::string_view text);
inline bool starts_with(std::string_view text, std::string_view part) {
  return text.substr(0, part.size()) == part;
}
bool contains(std::string_view text, std::string_view part);
std::vector<std::string> split(std::string_view text, char separator);

// The whole text as a decimal integer.
std::optional<int64_t> parse_integer(std::string_view text);

// An environment variable that is set and not empty.
std::optional<std::string> environment(const char* name);

}  // namespace clpace
