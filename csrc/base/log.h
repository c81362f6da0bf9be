#pragma once

#include "base/text.h"

namespace clpace {

enum class LogLevel { kError, kWarning, kInfo, kDebug };

// Writes lines to standard error and, on Android, to logcat, up to a level of detail.
class Log {
 public:
  explicit Log(LogLevel level) : level_(level) {}

  template <typename... Parts>
  void operator()(LogLevel level, const Parts&... message) const {
    if (level <= level_) write(level, cat(message...));
  }

 private:
  static void write(LogLevel level, const std::string& message);

  LogLevel level_;
};

}  // namespace clpace
