#pragma once

#include "runtime/backend.h"
#include "runtime/memory.h"

namespace clpace {

// Feeds one plan's launches to the device, and decides where to flush.
class Dispatcher {
 public:
  // `key` is a digest of the launches and the device, for naming files in the cache folder.
  Dispatcher(Backend& backend, std::vector<const cl::Launch*> launches, const std::string& key);

  // One inference. Even when it throws, the driver has let go of the caller's arrays.
  void run(Memory& memory, const void* const* inputs, void* const* outputs);

  // Adds "schedule" and "costs".
  void report(Json& report) const;

 private:
  std::vector<const cl::Launch*> launches_;
  FlushPolicy policy_;
  cl::Queue queue_;
};

}  // namespace clpace
