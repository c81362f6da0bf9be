// The guard: kernels that round to half precision say where that went wrong, in flags that come
// back with the outputs.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace clpace {

// One thing that a launch keeps an eye on.
struct Watch {
  enum class Kind {
    kStore,   // what it stores as halves
    kPixels,  // floats that it rounds to halves in order to multiply them
    kSums,    // products or sums that it forms in half precision
    kLimit,   // a value whose rounding matters once it is large
  };
  // As kernels/cl/guard.cl sets them. All start a run as zero.
  struct Flags {
    uint8_t tiny = 0;
    uint8_t healthy = 0;
    uint8_t too_large = 0;
    uint8_t not_finite = 0;
  };

  Kind kind = Kind::kStore;
  // The value of the graph that is to blame.
  int value = 0;
  // The tensor that it watches, or the two whose products it sums.
  std::vector<int> tensors;
  // Of its flags, among all of the program's.
  int position = 0;
  // Of the value: see fingerprints_of.
  std::string fingerprint;
};

// What a run has shown of a value.
struct Finding {
  enum class Cause { kOverflow, kUnderflow, kArithmetic, kAmplified };

  std::string fingerprint;
  Cause cause = Cause::kOverflow;

  bool operator<(const Finding& other) const {
    return std::tie(fingerprint, cause) < std::tie(other.fingerprint, other.cause);
  }
};

// Such as "it overflowed in a run".
std::string_view reason_for(Finding::Cause cause);

struct Findings {
  std::set<Finding> all;
  // The last resort.
  bool rule_out_halves = false;

  // Returns whether any of them is new.
  bool add(const Findings& others);
};

struct Alarm {
  Finding finding;
  int value = 0;
};

// What spoiled a run, in the order of the launches. It allocates nothing after a good run.
std::vector<Alarm> alarms_of(const std::vector<Watch>& watches,
                             const std::vector<Watch::Flags>& flags);

}  // namespace clpace
