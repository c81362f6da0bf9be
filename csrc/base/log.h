#pragma once

#include <functional>

#include "base/text.h"

namespace clpace {

enum class LogLevel { kError, kWarning, kInfo, kDebug };

// Writes lines to standard error and, on Android, to logcat, up to a level of detail.
class Log {
 public:
  // A runtime's own logger, which gets each line first, and returns whether it took it.
  using Sink = std::function<bool(LogLevel, const std::string&)>;

  explicit Log(LogLevel level, Sink sink = nullptr) : level_(level), sink_(std::move(sink)) {}

  bool shows(LogLevel level) const { return level <= level_; }

  template <typename... Parts>
  void operator()(LogLevel level, const Parts&... message) const {
    if (shows(level)) write(level, cat(message...));
  }

 private:
  void write(LogLevel level, const std::string& message) const;

  LogLevel level_;
  Sink sink_;
};

}  // namespace clpace
