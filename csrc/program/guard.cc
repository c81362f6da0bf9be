#include "program/guard.h"

#include <algorithm>
#include <array>

namespace clpace {
namespace {

using Cause = Finding::Cause;

Cause cause_of(Watch::Kind kind, const Watch::Flags& flags) {
  if (kind == Watch::Kind::kLimit) return Cause::kAmplified;
  if (kind != Watch::Kind::kStore) return Cause::kArithmetic;
  return flags.too_large != 0 ? Cause::kOverflow : Cause::kUnderflow;
}

// Half sums that are not finite have overflowed, unless their terms were not finite either.
bool have_overflowed(const Watch& sums, const std::vector<Watch>& watches,
                     const std::vector<Watch::Flags>& flags) {
  const auto spoils_terms = [&](const Watch& other) {
    const Watch::Flags& seen = flags[other.position];
    return other.tensors.size() == 1 && (seen.not_finite != 0 || seen.too_large != 0) &&
           std::count(sums.tensors.begin(), sums.tensors.end(), other.tensors[0]) > 0;
  };
  return flags[sums.position].not_finite != 0 &&
         std::none_of(watches.begin(), watches.end(), spoils_terms);
}

}  // namespace

std::string_view reason_for(Cause cause) {
  constexpr std::array kReasons = {"it overflowed in a run", "it underflowed in a run",
                                   "its operands or sums did not fit in a run",
                                   "a run would have amplified its rounding"};
  return kReasons[static_cast<size_t>(cause)];
}

bool Findings::add(const Findings& others) {
  const auto before = std::pair(all.size(), rule_out_halves);
  all.insert(others.all.begin(), others.all.end());
  rule_out_halves |= others.rule_out_halves;
  return before != std::pair(all.size(), rule_out_halves);
}

std::vector<Alarm> alarms_of(const std::vector<Watch>& watches,
                             const std::vector<Watch::Flags>& flags) {
  std::vector<Alarm> alarms;
  for (const Watch& watch : watches) {
    const Watch::Flags& own = flags[watch.position];
    if (own.too_large != 0 || (own.tiny != 0 && own.healthy == 0) ||
        (watch.kind == Watch::Kind::kSums && have_overflowed(watch, watches, flags))) {
      alarms.push_back({{watch.fingerprint, cause_of(watch.kind, own)}, watch.value});
    }
  }
  return alarms;
}

}  // namespace clpace
