#pragma once

#include "ort/model.h"
#include "runtime/backend.h"

namespace clpace::ort {

// For each node, why it cannot run on the device; empty if it can, at whatever sizes arrive.
std::vector<std::string> find_obstacles(const Model& model, const cl::DeviceFacts& device);

}  // namespace clpace::ort
