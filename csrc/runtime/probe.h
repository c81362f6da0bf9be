#pragma once

#include "runtime/backend.h"

namespace clpace {

// Builds and launches one small kernel, and throws Error if the driver cannot. For nodes whose own
// plan must wait for their sizes, by when no runtime takes nodes back.
void probe_driver(const std::shared_ptr<Backend>& backend);

}  // namespace clpace
