#include "base/log.h"

#include <array>
#include <cstdio>

namespace clpace {

void Log::write(LogLevel level, const std::string& message) {
  constexpr std::array kNames = {"error", "warning", "info", "debug"};
  std::fprintf(stderr, "clpace %s: %s\n", kNames[static_cast<size_t>(level)], message.c_str());
}

}  // namespace clpace
