#pragma once

#include <vector>

#include "opencl/device.h"

namespace clpace::cl {

// Another folder of Python packages in which to look for a CPU driver, as the last resort.
void add_package_folder(const std::string& folder);

// Every usable device. The position in this list is the index that the `device` option takes.
// Throws Error, saying what to install, if there is none.
const std::vector<Device>& devices();

// The device that an index or part of a name selects; for an empty selector, the best one.
const Device& select_device(const std::string& selector);

}  // namespace clpace::cl
