#pragma once

#include <map>
#include <string_view>

namespace clpace {

// The text of each .cl file in this folder, by file name. The build embeds them.
using KernelFiles = std::map<std::string_view, std::string_view>;
const KernelFiles& kernel_files();

}  // namespace clpace
