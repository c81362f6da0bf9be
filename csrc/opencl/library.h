#pragma once

#include <string>
#include <vector>

#include "opencl/api.h"

namespace clpace::cl {

struct PlatformEntry {
  const Api* api;
  cl_platform_id id;
};

// The platforms of an ICD loader, a vendor's own library, or an ICD opened without a loader. The
// library stays loaded for good, as drivers keep threads. Throws Error if it cannot be used.
std::vector<PlatformEntry> open_library(const std::string& name);

}  // namespace clpace::cl
