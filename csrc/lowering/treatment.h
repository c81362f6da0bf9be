#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace clpace {

// What is done in fp16 to keep one value of a graph right.
struct Treatment {
  // Why it is stored in fp32, and why its operation has fp32 weights and arithmetic. Empty if not.
  std::string_view wide_storage;
  std::string_view wide_arithmetic;
  // Whether the guard is to see that these fit, where they are in half precision.
  bool is_store_watched = false;
  bool is_arithmetic_watched = false;
  // The guard is to report a value of this size.
  std::optional<float> limit;
  // See Watching.
  std::optional<float> gain_limit;
};

// One for each value of the graph, or none.
using Treatments = std::vector<Treatment>;

}  // namespace clpace
