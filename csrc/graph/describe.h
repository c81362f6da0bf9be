#pragma once

#include <string>

#include "graph/ops.h"

namespace clpace {

// Such as "conv". Elementwise work is named after its function.
std::string name_of(const op::Any& op);
// What tells the operation from others of that name, such as "3x3 stride 1x1 padded".
std::string attributes_of(const op::Any& op);
// Tuning files hold this text, so it cannot change.
std::string describe(const op::Window& window);
// Its window, in two or three dimensions.
std::string describe(const op::Conv& conv);

}  // namespace clpace
