// How much of a tensor's rounding its consumers forgive.
#pragma once

#include <string_view>

#include "lowering/ranges.h"

namespace clpace {

// Half precision leaves errors of about a thousandth of a tensor's typical element. Most consumers
// pass them on as they are. These are for the others, in rising order.
enum class Need {
  kNothing,
  // It is stored in fp32, as is the elementwise work that leads to it.
  kStorage,
  // Each element must be right however small it is, which a sum of mixed signs is only if exact.
  kEachElement,
  // Nothing that it depends on is rounded to a half.
  kExactness,
};

// The largest score at which a half's rounding stays within about 0.3% of a softmax.
inline constexpr float kSoftmaxLimit = 128;

struct Sensitivity {
  Need need = Need::kNothing;
  std::string_view reason;
  // The errors grow with the value, and beyond this size a consumer would notice them.
  float limit = INFINITY;
};

// Carries needs from the consumers back to the producers, starting with those given. A limit is
// left only on the values that have to be watched at run time.
std::vector<Sensitivity> find_sensitivities(const Graph& graph, const Ranges& ranges,
                                            std::vector<Sensitivity> given);

// False for a primitive that there is no rule for, which is then assumed to forgive nothing.
bool has_precision_rules(const Node& node);

}  // namespace clpace
