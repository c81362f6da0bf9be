#pragma once

#include <string>
#include <vector>

#include "graph/function.h"
#include "graph/tensor.h"

namespace clpace {

// OpenCL C's names for a type: as it lies in memory, and as it is computed on.
std::string stored_type(DType type);
std::string computed_type(DType type);

// An expression that contains this needs erf.cl.
inline constexpr std::string_view kErfCall = "error_function(";

// An OpenCL C expression for the function on four lanes. Arguments are names of variables, and
// `from` is the type of the last.
std::string expression(Fn fn, DType from, DType to, const std::vector<std::string>& arguments);

}  // namespace clpace
