#include "opencl/device.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace clpace::cl {

std::optional<Device> Device::query(const Api& api, cl_platform_id platform, cl_device_id id) {
  const auto text = [&](uint32_t key) { return query_text(api.clGetDeviceInfo, id, key); };
  const auto number = [&](uint32_t key, auto value) {
    api.clGetDeviceInfo(id, key, sizeof value, &value, nullptr);
    return value;
  };
  Device device{{}, &api, platform, id};
  device.name = text(kDeviceName);
  device.vendor = text(kDeviceVendor);
  device.vendor_id = number(kDeviceVendorId, 0U);
  device.platform = query_text(api.clGetPlatformInfo, platform, kPlatformName);
  device.driver = text(kDriverVersion);
  device.version = text(kDeviceVersion);
  device.profile = text(kDeviceProfile);
  device.extensions = text(kDeviceExtensions);
  const uint64_t type = number(kDeviceType, uint64_t{0});
  if ((type & kDeviceTypeGpu) != 0) device.type = Type::kGpu;
  if ((type & kDeviceTypeCpu) != 0) device.type = Type::kCpu;

  device.compute_units = std::max(1, number(kDeviceComputeUnits, 1));
  device.memory_bytes = number(kDeviceMemorySize, int64_t{0});
  // A 32-bit process cannot name a larger size, whatever the device has.
  device.max_allocation_bytes =
      std::min<int64_t>(number(kDeviceMaxAllocation, int64_t{0}), PTRDIFF_MAX);
  device.local_memory_bytes = number(kDeviceLocalMemorySize, int64_t{0});
  const size_t row_items = number(kDeviceMaxItemSizes, std::array<size_t, 8>{1})[0];
  device.max_group_size =
      std::clamp<size_t>(std::min(number(kDeviceMaxGroupSize, size_t{1}), row_items), 1, 1024);
  device.max_parameter_bytes =
      std::clamp<size_t>(number(kDeviceMaxParameterSize, size_t{0}), 256, 1U << 16U);
  device.float_vector_width = std::max(1, number(kDeviceNativeFloatWidth, 1));
  device.unified_memory = number(kDeviceHostUnifiedMemory, 0U) != 0;
  device.dedicated_local_memory = number(kDeviceLocalMemoryType, 0U) == kDedicatedLocalMemory;
  device.exact_division = (number(kDeviceSingleFpConfig, uint64_t{0}) & kExactDivideAndSqrt) != 0;
  if (api.clCreateImage != nullptr && number(kDeviceImageSupport, 0U) != 0) {
    device.max_image_texels = std::min<size_t>(number(kDeviceMaxImageBuffer, size_t{0}), INT32_MAX);
    device.max_image_lines = std::min<size_t>(number(kDeviceMaxImageHeight, size_t{0}), INT32_MAX);
  }
  if (device.has("cl_nv_device_attribute_query")) {
    device.compute_capability = number(kDeviceComputeCapabilityMajor, 0);
  }
  device.derive();
  device.command_buffers &= api.clGetExtensionFunctionAddressForPlatform != nullptr;

  // No size is a safe guess for the last two.
  const bool usable = number(kDeviceAvailable, 0U) != 0 &&
                      number(kDeviceCompilerAvailable, 0U) != 0 && device.memory_bytes > 0 &&
                      device.max_allocation_bytes > 0 && !is_too_old(device.version);
  return usable ? std::optional(std::move(device)) : std::nullopt;
}

bool Device::is_too_old(const std::string& version) {
  return starts_with(version, "OpenCL 1.0") || starts_with(version, "OpenCL 1.1");
}

}  // namespace clpace::cl
