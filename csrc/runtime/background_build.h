#pragma once

#include <future>

#include "runtime/backend.h"

namespace clpace {

// Kernels that another thread is building. Its end waits for that thread.
class BackgroundBuild {
 public:
  // The backend must outlive it.
  BackgroundBuild(Backend& backend, std::vector<std::string> sources);
  ~BackgroundBuild();
  BackgroundBuild(const BackgroundBuild&) = delete;
  BackgroundBuild& operator=(const BackgroundBuild&) = delete;

  bool is_over() const;
  // Waits, and may be asked once.
  bool has_succeeded();

 private:
  std::unique_ptr<std::future<bool>> outcome_;
};

}  // namespace clpace
