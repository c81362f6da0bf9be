#pragma once

#include <string>

namespace clpace::tflite {

inline constexpr int kCustomCode = 32;
inline constexpr int kDelegateCode = 51;

std::string builtin_name(int code);

}  // namespace clpace::tflite
