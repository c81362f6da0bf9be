#pragma once

#include <array>
#include <string_view>

#include "device/families.h"

namespace clpace {

// What a kernel's time is made of. kernels/effort.cc counts each term.
struct Term {
  enum Index {
    // These add to everything else.
    kLaunch,
    kWarpStart,
    kMergedSum,
    kWrite,
    kWaveWait,
    kFinishWait,
    kOperandWait,
    // These occupy a compute unit,
    kMultiply,
    kLoad,
    kLocalLoad,
    kStep,
    // these the memory,
    kRead,
    kDistinctElement,
    // and these are waits that only other waves could hide.
    kStepWait,
    kLoadWait,
    kMultiplyWait,
    kRingWait,
    kCount
  };
};
using Terms = std::array<double, Term::kCount>;

struct Prices {
  // How well work, traffic and waits overlap: the order of the norm that combines them. At 1 they
  // add up.
  double overlap;
  // In nanoseconds.
  Terms terms;

  double total(const Terms& counts) const;

  // Those that were fitted to a variant on a family's devices, if any were.
  static const Prices* fitted(const Family& family, std::string_view variant);
  // Those for any kernel on any GPU.
  static const Prices& general();
};

}  // namespace clpace
