#pragma once

#include <map>
#include <string>
#include <string_view>

namespace clpace {

// The text of each file in kernels/cl, by name. The build embeds them.
using KernelFiles = std::map<std::string_view, std::string_view>;
const KernelFiles& kernel_files();

// What stands behind each name that a kernel declares as GIVEN: a number, a type, a file's name, or
// a function's statements. In those, $1, $2 and $3 are the parameters that follow PARAMS.
using Definitions = std::map<std::string, std::string, std::less<>>;

// common.cl and then `file`, with every #include and GIVEN line filled in. Throws Error unless the
// declarations and the definitions match one to one.
std::string expand_template(std::string_view file, Definitions definitions);

}  // namespace clpace
