#pragma once

#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {

// How a kernel that includes cl/mixing.cl shares out its work.
struct Mixing {
  int group;
  int rows;
  // Of a line.
  int64_t channels;

  int64_t own_sums() const;
  // The vectors of local memory that its sums and `across_group` take.
  int64_t shared_vectors() const;
  // Whether the device can run it, if the kernel needs so many more.
  bool fits(const DeviceFacts& device, int64_t more_vectors) const;
  // A cost that depends on no length, so that all lengths share a kernel. It is least at the group
  // size and the rows that are given.
  double distance_from(int best_group, int best_rows) const;

  // The lines are the rows of `matrices`.
  void write(KernelWriter& writer, const Operand& matrices) const;
};

// The group size that suits a CPU, and the rows that suit a device where there are plenty.
int cpu_mixing_group(const DeviceFacts& device);
int most_mixed_rows(const DeviceFacts& device);

}  // namespace clpace
