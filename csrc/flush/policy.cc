#include "flush/policy.h"

#include <array>
#include <limits>

#include "base/error.h"

namespace clpace {
namespace {

// In the order of FlushPolicy::Kind.
constexpr std::array<std::string_view, 4> kNames = {"adaptive", "period", "never", "doubling"};

}  // namespace

std::string FlushPolicy::name() const {
  return kind == Kind::kFixed ? cat(period) : cat(kNames.at(static_cast<size_t>(kind)));
}

FlushPolicy parse_flush_policy(std::string_view text) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (text == kNames[i]) return {static_cast<FlushPolicy::Kind>(i)};
  }
  const int64_t period = parse_integer(text).value_or(0);
  if (period < 1 || period > std::numeric_limits<int>::max()) {
    fail("flush=\"", text, "\" is not valid: use ", join(kNames, ", "),
         ", or a number of kernels per flush (1 or more)");
  }
  return {FlushPolicy::Kind::kFixed, static_cast<int>(period)};
}

}  // namespace clpace
