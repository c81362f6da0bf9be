#pragma once

#include <array>
#include <functional>

#include "lowering/task.h"

namespace clpace {

// Tasks `first` and `first + 1` as one, if they are a depthwise convolution, a max pooling or
// elementwise work, and the pointwise convolution that alone reads it. That saves a launch and a
// trip through memory, but repeats arithmetic. Or if they are the small product that follows an
// attention, and the normalization that alone reads it. Or the normalization of a single row, and
// the product that alone reads that.
std::optional<Task> with_prologue(const Lowered& lowered, size_t first);

bool follows_norm(const Task& joined);

// The two tasks that `with_prologue` joined.
std::array<Task, 2> parts_of(const Task& joined);

// Joins each such pair that `pays` approves.
void fuse_producers(Lowered& lowered, const std::function<bool(const Task&)>& pays);

}  // namespace clpace
