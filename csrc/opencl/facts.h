#pragma once

#include <cstdint>
#include <string>

#include "base/json.h"
#include "opencl/api.h"

namespace clpace::cl {

// What kernels and the runtime may know of a device. Vendors are told apart here alone.
struct DeviceFacts {
  enum class Type { kGpu, kCpu, kOther };

  const Api* api = nullptr;
  cl_platform_id platform_id = nullptr;
  cl_device_id id = nullptr;
  int index = 0;
  bool usable = false;

  // The loader or driver through which it was found.
  std::string library;
  std::string name;
  std::string vendor;
  uint32_t vendor_id = 0;
  std::string platform;
  std::string driver;
  std::string version;
  Type type = Type::kOther;

  int compute_units = 1;
  int64_t memory_bytes = 0;
  int64_t max_allocation_bytes = 0;
  int64_t local_memory_bytes = 0;
  int64_t max_image_texels = 0;
  int max_group_size = 1;
  int float_vector_width = 1;
  // Work items that one compute unit needs before it hides memory latency.
  int items_to_fill_unit = 1;
  bool shares_host_memory = false;
  bool fast_local_memory = false;
  bool half_arithmetic = false;
  bool long_integers = false;
  bool exact_division = false;
  bool command_buffers = false;
  // Inline PTX with mma.sync.m16n8k16.
  bool tensor_cores = false;
  // How much a kernel may bring into the cache for a later one, through inline PTX.
  int64_t prefetch_bytes = 0;

  static DeviceFacts query(const Api& api, cl_platform_id platform, cl_device_id device);

  // Distinguishes devices whose binaries and timings are not interchangeable.
  std::string identity() const;
  Json describe() const;
};

}  // namespace clpace::cl
