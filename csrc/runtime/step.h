#pragma once

#include "kernels/variant.h"
#include "runtime/backend.h"
#include "runtime/memory.h"

namespace clpace {

// A kernel call made ready on the device.
struct Step {
  cl::Launch launch;
  std::vector<std::shared_ptr<const cl::Context::ConstantBuffer>> constants;
  std::vector<cl::Buffer> images;
  // The position of the arguments that name what it prefetches.
  std::optional<uint32_t> prefetch_arguments;

  static Step bind(Backend& backend, const Memory& memory, const KernelCall& call);
};

// Has each step that can prefetch bring in the weights of the next such step, in a ring. A network
// whose weights outgrow the cache then never waits for memory.
void link_prefetches(const cl::Context& context, const std::vector<Step>& steps);

}  // namespace clpace
