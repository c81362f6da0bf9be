#pragma once

#include <functional>

#include "lowering/task.h"

namespace clpace {

// A decoder joins its past keys and values to the new ones, for its attention and for the next run.
// Where a single query attends to them and `pays` approves, the attention takes over those copies.
void fuse_cache_copies(Lowered& lowered, const std::function<bool(const Task&)>& pays);

}  // namespace clpace
