#pragma once

#include <string>
#include <string_view>

namespace clpace {

// The value of the `flush` option.
struct FlushPolicy {
  enum class Kind { kAdaptive, kPeriod, kNever, kDoubling, kFixed };

  Kind kind = Kind::kAdaptive;
  int period = 0;  // Kernels per flush; only kFixed has one.

  // Whether the schedule comes from measurements of the device.
  bool learns() const { return kind == Kind::kAdaptive || kind == Kind::kPeriod; }

  // The text that parses to this policy.
  std::string name() const;
};

// Throws Error, listing the valid values.
FlushPolicy parse_flush_policy(std::string_view text);

}  // namespace clpace
