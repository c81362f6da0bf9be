#include "base/log.h"

#include <dlfcn.h>

#include <array>
#include <cstdio>

namespace clpace {
namespace {

using WriteToLogcat = int (*)(int priority, const char* tag, const char* text);

// Null except on Android.
WriteToLogcat find_logcat() {
  void* library = dlopen("liblog.so", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  return reinterpret_cast<WriteToLogcat>(dlsym(library, "__android_log_write"));
}

}  // namespace

void Log::write(LogLevel level, const std::string& message) const {
  constexpr std::array kNames = {"error", "warning", "info", "debug"};
  constexpr std::array kLogcatPriorities = {6, 5, 4, 3};
  const auto index = static_cast<size_t>(level);
  const std::string line = cat("clpace ", kNames[index], ": ", message);
  if (sink_ && sink_(level, line)) return;
  std::fprintf(stderr, "%s\n", line.c_str());
  static const WriteToLogcat logcat = find_logcat();
  if (logcat != nullptr) logcat(kLogcatPriorities[index], "clpace", message.c_str());
}

}  // namespace clpace
