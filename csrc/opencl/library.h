#pragma once

#include <string>
#include <vector>

#include "opencl/device.h"

namespace clpace::cl {

struct PlatformEntry {
  const Api* api;
  cl_platform_id id;
};

// The platforms of an ICD loader, a vendor's own library, or an ICD opened without a loader. The
// library stays loaded for good, as drivers keep threads. Throws Error if it cannot be used.
std::vector<PlatformEntry> open_library(const std::string& name);

// Throws Error if the device's driver has no such function.
void* extension_function(const Device& device, const char* name);

template <typename Function>
void bind_extension(const Device& device, Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(extension_function(device, name));
}

}  // namespace clpace::cl
