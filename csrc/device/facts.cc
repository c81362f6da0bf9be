#include "device/facts.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace clpace {
namespace {

DeviceFacts::DotProduct dot_product_of(const DeviceFacts& device) {
  using Dot = DeviceFacts::DotProduct;
  if (device.has("cl_arm_integer_dot_product_accumulate_int8")) return Dot::kArmAccumulating;
  if (device.has("cl_arm_integer_dot_product_int8")) return Dot::kArm;
  if (device.has("cl_khr_integer_dot_product") && starts_with(device.version, "OpenCL 3"))
    return Dot::kKhronos;
  return device.has("cl_qcom_dot_product8") ? Dot::kQualcomm : Dot::kNone;
}

}  // namespace

NLOHMANN_JSON_SERIALIZE_ENUM(DeviceFacts::Type, {{DeviceFacts::Type::kOther, "other"},
                                                 {DeviceFacts::Type::kGpu, "gpu"},
                                                 {DeviceFacts::Type::kCpu, "cpu"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(
    DeviceFacts, name, vendor, vendor_id, platform, driver, version, profile, extensions, type,
    compute_units, memory_bytes, max_allocation_bytes, local_memory_bytes, max_image_texels,
    max_image_lines, max_parameter_bytes, max_group_size, float_vector_width, compute_capability,
    unified_memory, dedicated_local_memory, exact_division)

void DeviceFacts::derive() {
  family = Family::of(*this);
  const bool is_rusticl = platform == "rusticl";
  // Mesa's software rasterizer keeps real calls, and in Mesa 25.0 stores to wild addresses in them.
  inlines_by_itself = is_rusticl && !starts_with(name, "llvmpipe");
  builds_kernels_apart = family.has(Family::kOneKernelPerProgram) && !is_rusticl;
  shares_host_memory = type == Type::kCpu || unified_memory;
  fast_local_memory = family.local_memory == Family::LocalMemory::kAsReported
                          ? type == Type::kGpu && dedicated_local_memory
                          : family.local_memory == Family::LocalMemory::kOnChip;
  half_arithmetic = has("cl_khr_fp16");
  long_integers = profile == "FULL_PROFILE" || has("cles_khr_int64");
  command_buffers = has("cl_khr_command_buffer") || has("cl_qcom_recordable_queues");
  profiling_hangs = family.has(Family::kProfilingHangs);
  // PoCL reports a compute capability too.
  const bool takes_ptx = family.has(Family::kPtx) && contains(platform, family.name);
  const int capability = takes_ptx ? compute_capability : 0;
  dot_product = capability >= 7 ? DotProduct::kPtx : dot_product_of(*this);
  tensor_cores = capability >= 8;
  // OpenCL does not tell the size of the L2 cache. This much stays in an H100's.
  prefetch_bytes = capability == 9 ? 20U << 20U : 0;
}

DeviceFacts DeviceFacts::at_its_plainest() const {
  DeviceFacts plain = *this;
  plain.max_group_size = std::min(max_group_size, 8);
  plain.local_memory_bytes = plain.max_image_texels = plain.compute_capability = 0;
  plain.extensions.clear();
  plain.derive();
  return plain;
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
