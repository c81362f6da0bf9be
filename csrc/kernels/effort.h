#pragma once

#include "device/facts.h"
#include "device/prices.h"

namespace clpace {

// What a kernel asks of a GPU. Each item runs a loop, and then finishes its sums.
struct Effort {
  int64_t groups = 1;
  int64_t group_items = 1;
  double registers = 32;
  double steps = 1;
  // How many steps' loads are in flight while it multiplies.
  int steps_ahead = 1;

  // For one item in one step. A load is of a quad.
  double multiplies = 0;
  double loads = 0;
  double local_loads = 0;

  double sums = 4;
  // How many items share each result, through local memory.
  int split = 1;
  // The elements that a group reads, each counted once.
  double group_reads = 0;
  // Those that the whole kernel reads and writes.
  double distinct_elements = 0;
  // An item finishes its sums in rounds. In each it waits for the epilogue's tensors, if any.
  double finishing_rounds = 1;
  bool has_tensor_operands = false;

  // For a kernel whose items each make `quads` quads of the output, in one step.
  static Effort flat(int64_t items, int quads, double loads);

  Terms counts_on(const DeviceFacts& device) const;
  // An estimate, by which choices of different variants can be compared.
  double nanoseconds_on(const DeviceFacts& device) const {
    return Prices::general().total(counts_on(device));
  }
};

}  // namespace clpace
