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

  static Step bind(Backend& backend, const Memory& memory, const KernelCall& call);
};

}  // namespace clpace
