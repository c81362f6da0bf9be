// Makes a device with Intel's subgroups pose as NVIDIA's, and gives it ptx.cl's functions in OpenCL
// C. That checks a kernel's indexing and its barriers, though not its waits: a copy ends at once.
#include <algorithm>
#include <cstring>
#include <string>

#include "opencl/api.h"
#include "weak_device.h"

namespace {

using namespace clpace::cl;

constexpr const char* kEmulation = R"(
#undef kernel
#define kernel __attribute__((intel_reqd_sub_group_size(32))) __kernel
#define FROM_LANE(value, lane) intel_sub_group_shuffle(value, lane)
#define PAIR_FROM_LANE(word, lane) widen4(__builtin_astype((uint2)FROM_LANE(word, lane), Half4)).lo

INLINE void start_copy(local uint4* to, global const void* from, bool is_zero) {
  *to = is_zero ? (uint4)0 : *(global const uint4*)from;
}
INLINE void end_copy_batch(void) {}
#define AWAIT_COPIES(batches_left)

__attribute__((noinline)) uint4 load_matrices(local const uint4* row) {
  const uint4 own = *row;
  const uint g = get_sub_group_local_id() / 4, t = get_sub_group_local_id() % 4;
  uint words[4];
  for (int m = 0; m < 4; ++m) {
    const uint4 all = FROM_LANE(own, 8 * m + g);
    words[m] = t == 0 ? all.x : t == 1 ? all.y : t == 2 ? all.z : all.w;
  }
  return vload4(0, words);
}

__attribute__((noinline)) float4 mma(float4 sums, uint4 left, uint2 right) {
  const uint g = get_sub_group_local_id() / 4, t = get_sub_group_local_id() % 4;
  UNROLL_BY(1) for (int k = 0; k < 8; ++k) {
    const uint2 rows = k < 4 ? left.lo : left.hi;
    const uint column = k < 4 ? right.lo : right.hi;
    const float2 upper = PAIR_FROM_LANE(rows.lo, 4 * g + k % 4);
    const float2 lower = PAIR_FROM_LANE(rows.hi, 4 * g + k % 4);
    const float2 even = PAIR_FROM_LANE(column, 8 * t + k % 4);
    const float2 odd = PAIR_FROM_LANE(column, 8 * t + 4 + k % 4);
    sums += (float4)(dot(upper, even), dot(upper, odd), dot(lower, even), dot(lower, odd));
  }
  return sums;
}
)";

#define SYSTEM(name) reinterpret_cast<decltype(Api::name)>(system_function(#name))

template <typename Value>
int32_t answer(const Value& answer, size_t room, void* value, size_t* written) {
  if (written != nullptr) *written = sizeof answer;
  if (value != nullptr) std::memcpy(value, &answer, std::min(sizeof answer, room));
  return 0;
}

int32_t platform_info(cl_platform_id platform, uint32_t key, size_t room, void* value,
                      size_t* written) {
  if (key == kPlatformName) return answer("NVIDIA CUDA", room, value, written);
  return SYSTEM(clGetPlatformInfo)(platform, key, room, value, written);
}

int32_t device_info(cl_device_id device, uint32_t key, size_t room, void* value, size_t* written) {
  const auto with = [&](const auto& it) { return answer(it, room, value, written); };
  switch (key) {
    case kDeviceName:
    case kDeviceVendor:
      return with("NVIDIA");
    case kDeviceVendorId:
      return with(0x10deU);
    case kDeviceType:
      return with(uint64_t{kDeviceTypeGpu});
    case kDeviceExtensions:
      return with("cl_nv_device_attribute_query");
    case kDeviceComputeCapabilityMajor:
      return with(8U);
    case kDeviceLocalMemorySize:
      return with(uint64_t{48} << 10U);
    default:
      return SYSTEM(clGetDeviceInfo)(device, key, room, value, written);
  }
}

cl_program from_source(cl_context context, uint32_t /*count*/, const char** parts,
                       const size_t* /*sizes*/, int32_t* status) {
  std::string text = parts[0];
  for (size_t at = 0; (at = text.find("// ---- ptx.cl", at)) != std::string::npos;) {
    text.replace(at, text.find("// ---- end of ptx.cl", at) - at, kEmulation);
  }
  const char* start = text.c_str();
  return SYSTEM(clCreateProgramWithSource)(context, 1, &start, nullptr, status);
}

}  // namespace

void* weak_function(const char* name) {
  const std::string wanted = name;
  if (wanted == "clGetPlatformInfo") return reinterpret_cast<void*>(platform_info);
  if (wanted == "clGetDeviceInfo") return reinterpret_cast<void*>(device_info);
  if (wanted == "clCreateProgramWithSource") return reinterpret_cast<void*>(from_source);
  return system_function(name);
}
