#pragma once

#include "base/log.h"
#include "ort/abi.h"

namespace clpace::ort {

// Writes through a session's logger, as much as its severity asks for.
Log log_through(const OrtLogger* logger);

}  // namespace clpace::ort
