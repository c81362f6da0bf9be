#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace clpace {

// Small files of a cache folder, held in memory: those that a precompiled file shipped, and those
// that are gathered for a new one.
class HeldFiles {
 public:
  using Contents = std::map<std::string, std::string>;

  HeldFiles(Contents shipped, bool gathers) : shipped_(std::move(shipped)), gathers_(gathers) {}

  bool gathers() const { return gathers_; }
  std::optional<std::string> shipped(const std::string& name) const {
    const auto found = shipped_.find(name);
    return found == shipped_.end() ? std::nullopt : std::optional(found->second);
  }
  void gather(const std::string& name, std::string_view content) {
    const std::lock_guard lock(mutex_);
    if (gathers_) gathered_[name] = content;
  }
  Contents gathered() const {
    const std::lock_guard lock(mutex_);
    return gathered_;
  }

 private:
  const Contents shipped_;
  const bool gathers_;
  mutable std::mutex mutex_;
  Contents gathered_;
};

}  // namespace clpace
