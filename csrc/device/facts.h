#pragma once

#include <cstdint>
#include <string>

#include "base/json.h"
#include "device/families.h"

namespace clpace {

// What the compiler and the runtime may know of a device. This is plain data, so a program can be
// compiled for a device that is not there.
struct DeviceFacts {
  enum class Type { kGpu, kCpu, kOther };
  // How a kernel asks for a dot product of four bytes. kernels/cl/dot_products.cl has these
  // numbers.
  enum class DotProduct { kNone, kKhronos, kArm, kArmAccumulating, kQualcomm, kPtx };

  // What the driver says. Only this part is written to JSON.
  std::string name;
  std::string vendor;
  uint32_t vendor_id = 0;
  std::string platform;
  std::string driver;
  std::string version;
  std::string profile;
  std::string extensions;
  Type type = Type::kOther;
  int compute_units = 1;
  int64_t memory_bytes = 0;
  int64_t max_allocation_bytes = 0;
  int64_t local_memory_bytes = 0;
  // Of an image over a buffer, and of a 2-D image.
  int64_t max_image_texels = 0;
  int64_t max_image_lines = 0;
  int max_parameter_bytes = 1024;
  int max_group_size = 1;
  int float_vector_width = 1;
  int compute_capability = 0;
  bool unified_memory = false;
  bool dedicated_local_memory = false;
  bool exact_division = false;

  // What `derive` concludes from it.
  Family family;
  DotProduct dot_product = DotProduct::kNone;
  bool shares_host_memory = false;
  bool fast_local_memory = false;
  bool half_arithmetic = false;
  bool long_integers = false;
  bool command_buffers = false;
  bool profiling_hangs = false;
  bool inlines_by_itself = false;
  bool builds_kernels_apart = false;
  // Inline PTX with mma.sync.m16n8k16.
  bool tensor_cores = false;
  // How much a kernel may bring into the cache for a later one, through inline PTX.
  int64_t prefetch_bytes = 0;

  void derive();
  // The same device with tiny groups, no local memory and no extension.
  DeviceFacts at_its_plainest() const;
  bool has(std::string_view extension) const;
  // Distinguishes devices whose binaries and timings are not interchangeable.
  std::string identity() const;

  Json to_json() const;
  static DeviceFacts from_json(const Json& json);
};

}  // namespace clpace
