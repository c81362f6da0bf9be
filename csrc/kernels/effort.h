#pragma once

#include "device/facts.h"

namespace clpace {

// What a kernel asks of a GPU. Each item runs a loop, and then finishes its sums.
struct Effort {
  int64_t groups = 1;
  int64_t group_items = 1;
  double registers = 32;
  double steps = 1;

  // For one item in one step. A load is of a quad.
  double multiplies = 0;
  double loads = 0;
  double local_loads = 0;

  double sums = 4;
  // How many items share each result, through local memory.
  int split = 1;
  // The elements that a group reads, each counted once.
  double group_reads = 0;

  // For a kernel whose items each make `quads` quads of the output, in one step.
  static Effort flat(int64_t items, int quads, double loads);

  // An estimate, by which choices of different variants can be compared.
  double nanoseconds_on(const DeviceFacts& device) const;
};

}  // namespace clpace
