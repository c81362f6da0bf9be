#pragma once

#include <string>

#include "kernels/variant.h"

namespace clpace {

// Only the signatures of blocks have this.
inline constexpr std::string_view kBlockMark = " as a block of ";

// Readable text that is equal for tasks on which every choice performs alike, such as
// "conv 3x3 stride 1x1 float32[1,14,14,256] constant[3,3,256,256] -> float32[1,14,14,256] add max".
// Tuning files are keyed by it, so the text for a task must never change.
std::string signature_of(const Task& task, const Target& target);

Work work_of(const Task& task, const Target& target);

}  // namespace clpace
