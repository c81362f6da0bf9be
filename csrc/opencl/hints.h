#pragma once

#include <cstdint>
#include <vector>

#include "device/facts.h"

namespace clpace::cl {

// What the application asks of the GPU's governor and scheduler. The defaults are the extensions'
// own, and a device without the extensions is asked nothing.
struct Hints {
  enum class Level { kHigh, kNormal, kLow };

  Level performance = Level::kHigh;
  Level priority = Level::kNormal;

  // Keys and values for making a context, and a queue. Neither list has its final zero.
  std::vector<intptr_t> context_properties(const DeviceFacts& device) const;
  std::vector<uint64_t> queue_properties(const DeviceFacts& device) const;
};

}  // namespace clpace::cl
