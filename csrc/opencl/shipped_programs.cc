#include "opencl/shipped_programs.h"

#include <utility>

#include "base/caught.h"
#include "base/error.h"

namespace clpace::cl {

ShippedPrograms::ShippedPrograms(std::vector<Binary> binaries, Load load) : load_(std::move(load)) {
  for (Binary& binary : binaries) {
    Entry& entry = entries_.emplace_back();
    entry.binary = std::move(binary);
    for (const std::string& name : entry.binary.kernels) by_kernel_.emplace(name, &entry);
  }
  if (entries_.empty()) return;
  loading_ = std::make_unique<std::future<void>>(std::async([this] {
    for (Entry& entry : entries_) {
      if (is_ending_) return;
      const ExitDelay delay;
      const std::lock_guard lock(entry.mutex);
      try_once(entry);
    }
  }));
}

ShippedPrograms::~ShippedPrograms() {
  is_ending_ = true;
  // A fork does not have the thread that the future would wait for.
  [[maybe_unused]] const auto* abandoned = is_forked ? loading_.release() : nullptr;
}

ShippedPrograms::Shared ShippedPrograms::with_kernel(const std::string& name) {
  const auto found = by_kernel_.find(name);
  if (found == by_kernel_.end()) return nullptr;
  Entry& entry = *found->second;
  const std::lock_guard lock(entry.mutex);
  try_once(entry);
  if (!entry.failure.empty()) fail(std::exchange(entry.failure, ""));
  return entry.program;
}

void ShippedPrograms::try_once(Entry& entry) const {
  if (std::exchange(entry.is_tried, true)) return;
  try {
    entry.program = load_(entry.binary);
  } catch (...) {
    entry.failure = caught_message();
  }
}

}  // namespace clpace::cl
