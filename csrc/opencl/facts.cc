#include "opencl/facts.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace clpace::cl {
namespace {

constexpr uint32_t kNvidia = 0x10de;
constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kIntel = 0x8086;

int items_to_fill_unit(const DeviceFacts& device) {
  if (device.type == DeviceFacts::Type::kCpu) return 1;
  switch (device.vendor_id) {
    case kNvidia:
    case kAmd:
      return 512;
    case kIntel:
      return 56;  // its compute unit is a single execution unit
    default:
      return 256;
  }
}

}  // namespace

DeviceFacts DeviceFacts::query(const Api& api, cl_platform_id platform, cl_device_id device) {
  const auto text = [&](uint32_t key) { return query_text(api.clGetDeviceInfo, device, key); };
  const auto number = [&](uint32_t key, auto value) {
    api.clGetDeviceInfo(device, key, sizeof value, &value, nullptr);
    return value;
  };
  const std::string extensions = text(kDeviceExtensions) + ' ';
  const auto has = [&](const char* extension) { return contains(extensions, cat(extension, ' ')); };

  DeviceFacts facts{&api, platform, device};
  facts.usable = number(kDeviceAvailable, 0U) != 0 && number(kDeviceCompilerAvailable, 0U) != 0;
  facts.name = text(kDeviceName);
  facts.vendor = text(kDeviceVendor);
  facts.vendor_id = number(kDeviceVendorId, 0U);
  facts.platform = query_text(api.clGetPlatformInfo, platform, kPlatformName);
  facts.driver = text(kDriverVersion);
  facts.version = text(kDeviceVersion);
  const uint64_t type = number(kDeviceType, uint64_t{0});
  if ((type & kDeviceTypeGpu) != 0) facts.type = Type::kGpu;
  if ((type & kDeviceTypeCpu) != 0) facts.type = Type::kCpu;

  facts.compute_units = std::max(1, number(kDeviceComputeUnits, 1));
  facts.memory_bytes = number(kDeviceMemorySize, int64_t{0});
  facts.max_allocation_bytes = number(kDeviceMaxAllocation, int64_t{0});
  // No size is a safe guess for these two.
  facts.usable &= facts.memory_bytes > 0 && facts.max_allocation_bytes > 0;
  facts.local_memory_bytes = number(kDeviceLocalMemorySize, int64_t{0});
  const size_t row_items = number(kDeviceMaxItemSizes, std::array<size_t, 8>{1})[0];
  facts.max_group_size =
      std::clamp<size_t>(std::min(number(kDeviceMaxGroupSize, size_t{1}), row_items), 1, 1024);
  facts.float_vector_width = std::max(1, number(kDeviceNativeFloatWidth, 1));
  facts.items_to_fill_unit = cl::items_to_fill_unit(facts);
  facts.shares_host_memory = facts.type == Type::kCpu || number(kDeviceHostUnifiedMemory, 0U) != 0;
  facts.fast_local_memory =
      facts.type == Type::kGpu && number(kDeviceLocalMemoryType, 0U) == kDedicatedLocalMemory;
  if (api.clCreateImage != nullptr && number(kDeviceImageSupport, 0U) != 0) {
    facts.max_image_texels = std::min<size_t>(number(kDeviceMaxImageBuffer, size_t{0}), INT32_MAX);
  }
  facts.command_buffers =
      has("cl_khr_command_buffer") && api.clGetExtensionFunctionAddressForPlatform != nullptr;
  facts.half_arithmetic = has("cl_khr_fp16");
  facts.long_integers = text(kDeviceProfile) == "FULL_PROFILE" || has("cles_khr_int64");
  facts.exact_division = (number(kDeviceSingleFpConfig, uint64_t{0}) & kExactDivideAndSqrt) != 0;
  const bool ptx = contains(facts.platform, "NVIDIA") && has("cl_nv_device_attribute_query");
  const uint32_t capability = ptx ? number(kDeviceComputeCapabilityMajor, 0U) : 0;
  facts.tensor_cores = capability >= 8;
  // OpenCL does not tell the size of the L2 cache. This much stays in an H100's.
  facts.prefetch_bytes = capability == 9 ? 20U << 20U : 0;
  return facts;
}

std::string DeviceFacts::identity() const {
  return cat(name, '\n', platform, '\n', version, '\n', driver);
}

Json DeviceFacts::describe() const {
  constexpr std::array kTypes = {"gpu", "cpu", "other"};
  return Json::object({{"index", index},
                       {"name", name},
                       {"vendor", vendor},
                       {"platform", platform},
                       {"driver", driver},
                       {"version", version},
                       {"library", library},
                       {"type", kTypes[static_cast<size_t>(type)]},
                       {"compute_units", compute_units},
                       {"memory_bytes", memory_bytes},
                       {"half_arithmetic", half_arithmetic}});
}

}  // namespace clpace::cl
