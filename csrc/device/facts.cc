#include "device/facts.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace clpace {
namespace {

constexpr uint32_t kNvidia = 0x10de;
constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kIntel = 0x8086;

int items_to_fill_unit_of(const DeviceFacts& device) {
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

NLOHMANN_JSON_SERIALIZE_ENUM(DeviceFacts::Type, {{DeviceFacts::Type::kOther, "other"},
                                                 {DeviceFacts::Type::kGpu, "gpu"},
                                                 {DeviceFacts::Type::kCpu, "cpu"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DeviceFacts, name, vendor, vendor_id, platform,
                                                driver, version, profile, extensions, type,
                                                compute_units, memory_bytes, max_allocation_bytes,
                                                local_memory_bytes, max_image_texels,
                                                max_group_size, float_vector_width,
                                                compute_capability, unified_memory,
                                                dedicated_local_memory, exact_division)

void DeviceFacts::derive() {
  items_to_fill_unit = items_to_fill_unit_of(*this);
  shares_host_memory = type == Type::kCpu || unified_memory;
  fast_local_memory = type == Type::kGpu && dedicated_local_memory;
  half_arithmetic = has("cl_khr_fp16");
  long_integers = profile == "FULL_PROFILE" || has("cles_khr_int64");
  command_buffers = has("cl_khr_command_buffer") || has("cl_qcom_recordable_queues");
  // TensorFlow Lite's GPU delegate found that a Mali-T628 never finishes a profiling queue.
  profiling_hangs = contains(name, "Mali-T6");
  const int capability = contains(platform, "NVIDIA") ? compute_capability : 0;
  tensor_cores = capability >= 8;
  // OpenCL does not tell the size of the L2 cache. This much stays in an H100's.
  prefetch_bytes = capability == 9 ? 20U << 20U : 0;
}

bool DeviceFacts::has(std::string_view extension) const {
  return contains(cat(' ', extensions, ' '), cat(' ', extension, ' '));
}

std::string DeviceFacts::identity() const {
  return cat(name, '\n', platform, '\n', version, '\n', driver);
}

Json DeviceFacts::to_json() const { return *this; }

DeviceFacts DeviceFacts::from_json(const Json& json) {
  DeviceFacts facts = json;
  facts.derive();
  return facts;
}

}  // namespace clpace
