#pragma once

#include <string_view>

namespace clpace {

struct DeviceFacts;

// What OpenCL does not say about a line of devices. All knowledge of vendors is in families.cc.
struct Family {
  enum class LocalMemory {
    kAsReported,
    kOnChip,  // whatever the driver says: Rusticl reports none on any GPU
    kCached,  // it is only global memory
  };
  // Flags.
  enum Trait : unsigned {
    // Activations are best kept in 2-D images, because only the texture unit has a first-level
    // cache.
    kPrefersImages = 1U << 0U,
    // A built kernel's CL_KERNEL_WORK_GROUP_SIZE and CL_KERNEL_PRIVATE_MEM_SIZE follow its
    // registers.
    kReportsKernelLimits = 1U << 1U,
    // The vendor's compiler may crash on a program of several kernels.
    kOneKernelPerProgram = 1U << 2U,
    // Kernels may hold inline PTX, under the vendor's driver.
    kPtx = 1U << 3U,
    // Its local memory is fast, but waiting for a whole group is not.
    kCostlyBarriers = 1U << 4U,
    // TensorFlow Lite's GPU delegate found that a Mali-T628 never finishes a profiling queue.
    kProfilingHangs = 1U << 5U,
  };

  std::string_view name = "unknown GPU";
  // The 32-bit registers that a work item should keep within, and the sums among them.
  int registers = 64;
  int sums = 32;
  // The largest work group that still runs when its items use all those registers.
  int group_size = 128;
  // The items that execute together, and those that a compute unit needs to hide memory latency.
  int wave = 16;
  int items_to_fill_unit = 256;
  LocalMemory local_memory = LocalMemory::kAsReported;
  unsigned traits = 0;

  bool has(Trait trait) const { return (traits & trait) != 0; }

  static Family of(const DeviceFacts& device);
};

}  // namespace clpace
