// Makes the system's device pose as a weak one, and refuses whatever that one could not do.
// CLPACE_TEST_WEAKNESSES is a comma-separated list of the names in kNames.
#include "weak_device.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <string>

#include "opencl/api.h"

WeakCounts weak_counts;

namespace {

using namespace clpace::cl;

enum Weakness {
  kOpenCl12,
  kNoImages,
  kNoHalf,
  kGroupsOf12,
  kLittleLocalMemory,
  kSmallAllocations,
  kNoBinaries,
  kNoFlags,
  kNoExtensionSymbols,
  kNoBuilds,
  kNoLaunches,
  kGpu,           // a discrete one, so that plans want large groups, local memory and staging
  kSecretive,     // it reports none of its weaknesses, and claims half arithmetic
  kLateRefusals,  // a refused launch seems to succeed, and the next wait fails
  kOtherDriver,
};
constexpr std::array kNames = {
    "opencl_1_2",        "no_images",   "no_half",   "groups_of_12",         "little_local_memory",
    "small_allocations", "no_binaries", "no_flags",  "no_extension_symbols", "no_builds",
    "no_launches",       "gpu",         "secretive", "late_refusals",        "other_driver"};

constexpr size_t kGroupItems = 12;
constexpr uint64_t kLocalBytes = 1024;
constexpr uint64_t kAllocationBytes = 1U << 16U;

constexpr int32_t kOutOfResources = -5;
constexpr int32_t kBuildFailure = -11;
constexpr int32_t kEarlierFailure = -14;
constexpr int32_t kInvalidBinary = -42;
constexpr int32_t kInvalidOperation = -59;
constexpr int32_t kInvalidBufferSize = -61;

bool has(Weakness weakness) {
  static const auto chosen = [] {
    std::array<bool, kNames.size()> flags{};
    const char* text = std::getenv("CLPACE_TEST_WEAKNESSES");
    std::istringstream names(text != nullptr ? text : "");
    for (std::string name; std::getline(names, name, ',');) {
      flags.at(std::find(kNames.begin(), kNames.end(), name) - kNames.begin()) = true;
    }
    return flags;
  }();
  return chosen[weakness];
}

bool admits(Weakness weakness) { return has(weakness) && !has(kSecretive); }

void* system_function(const char* name) {
  static void* const loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  return loader != nullptr ? dlsym(loader, name) : nullptr;
}
#define SYSTEM(name) reinterpret_cast<decltype(Api::name)>(system_function(#name))

int32_t refuse(int32_t status) {
  ++weak_counts.refusals;
  return status;
}

std::nullptr_t refuse(int32_t status, int32_t* result) {
  *result = refuse(status);
  return nullptr;
}

std::string extensions_of(cl_device_id device) {
  std::string listed;
  if (!has(kOpenCl12)) {
    std::istringstream names(query_text(SYSTEM(clGetDeviceInfo), device, kDeviceExtensions));
    for (std::string name; names >> name;) {
      if (name != "cl_khr_fp16" || !has(kNoHalf)) listed += name + ' ';
    }
  }
  if (has(kNoHalf) && has(kSecretive)) listed += "cl_khr_fp16 ";
  if (has(kNoExtensionSymbols)) listed += "cl_khr_command_buffer";
  return listed;
}

int32_t device_info(cl_device_id device, uint32_t key, size_t room, void* value, size_t* written) {
  const auto bytes = [&](const void* data, size_t size) {
    if (written != nullptr) *written = size;
    if (value != nullptr) std::memcpy(value, data, std::min(size, room));
    return 0;
  };
  const auto number = [&](auto answer) { return bytes(&answer, sizeof answer); };
  const auto text = [&](const std::string& answer) {
    return bytes(answer.c_str(), answer.size() + 1);
  };
  if (key == kDeviceExtensions) return text(extensions_of(device));
  if (key == kDeviceVersion && has(kOpenCl12)) return text("OpenCL 1.2");
  if (key == kDriverVersion && has(kOtherDriver)) return text("another");
  if (key == kDeviceImageSupport && admits(kNoImages)) return number(0U);
  if (key == kDeviceMaxGroupSize && admits(kGroupsOf12)) return number(kGroupItems);
  if (key == kDeviceLocalMemorySize && admits(kLittleLocalMemory)) return number(kLocalBytes);
  if (key == kDeviceMaxAllocation && admits(kSmallAllocations)) return number(kAllocationBytes);
  if (key == kDeviceType && has(kGpu)) return number(uint64_t{kDeviceTypeGpu});
  if (key == kDeviceHostUnifiedMemory && has(kGpu)) return number(0U);
  if (key == kDeviceLocalMemoryType && has(kGpu)) return number(kDedicatedLocalMemory);
  return SYSTEM(clGetDeviceInfo)(device, key, room, value, written);
}

cl_mem create_buffer(cl_context context, uint64_t flags, size_t bytes, void* data,
                     int32_t* status) {
  if (has(kSmallAllocations) && bytes > kAllocationBytes) return refuse(kInvalidBufferSize, status);
  return SYSTEM(clCreateBuffer)(context, flags, bytes, data, status);
}

cl_mem create_image(cl_context context, uint64_t flags, const cl_image_format* format,
                    const cl_image_desc* shape, void* data, int32_t* status) {
  if (has(kNoImages)) return refuse(kInvalidOperation, status);
  return SYSTEM(clCreateImage)(context, flags, format, shape, data, status);
}

cl_program from_source(cl_context context, uint32_t count, const char** parts, const size_t* sizes,
                       int32_t* status) {
  ++weak_counts.source_programs;
  std::string text;
  for (uint32_t i = 0; i < count; ++i) {
    text.append(parts[i], sizes != nullptr ? sizes[i] : std::strlen(parts[i]));
  }
  const std::string pragma = "#pragma OPENCL EXTENSION cl_khr_fp16";
  for (size_t at = 0; has(kNoHalf) && (at = text.find(pragma)) != std::string::npos;) {
    text.replace(at, pragma.size(), "#error no half arithmetic");
  }
  const char* start = text.c_str();
  return SYSTEM(clCreateProgramWithSource)(context, 1, &start, nullptr, status);
}

cl_program from_binary(cl_context context, uint32_t count, const cl_device_id* devices,
                       const size_t* sizes, const unsigned char** binaries, int32_t* statuses,
                       int32_t* status) {
  ++weak_counts.binary_programs;
  if (has(kNoBinaries)) return refuse(kInvalidBinary, status);
  return SYSTEM(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, statuses,
                                           status);
}

int32_t build(cl_program program, uint32_t count, const cl_device_id* devices, const char* flags,
              void (*notify)(cl_program, void*), void* argument) {
  std::string all = flags != nullptr ? flags : "";
  // A rejected flag has a status of its own, which not every driver uses.
  if (has(kNoBuilds) || (has(kNoFlags) && !all.empty())) return refuse(kBuildFailure);
  if (has(kOpenCl12)) all += " -cl-std=CL1.2";
  const int32_t status =
      SYSTEM(clBuildProgram)(program, count, devices, all.c_str(), notify, argument);
  return status == 0 ? 0 : refuse(status);
}

int32_t program_info(cl_program program, uint32_t key, size_t room, void* value, size_t* written) {
  if (has(kNoBinaries) && key == kProgramBinaries) return refuse(kInvalidOperation);
  if (has(kNoBinaries) && key == kProgramBinarySizes) {
    std::memset(value, 0, room);
    return 0;
  }
  return SYSTEM(clGetProgramInfo)(program, key, room, value, written);
}

uint64_t local_bytes_of(cl_kernel kernel) {
  constexpr uint32_t kKernelLocalMemorySize = 0x11b2;
  using Query = int32_t (*)(cl_kernel, cl_device_id, uint32_t, size_t, void*, size_t*);
  uint64_t bytes = 0;
  reinterpret_cast<Query>(system_function("clGetKernelWorkGroupInfo"))(
      kernel, nullptr, kKernelLocalMemorySize, sizeof bytes, &bytes, nullptr);
  return bytes;
}

thread_local bool failure_pending = false;

int32_t launch(cl_command_queue queue, cl_kernel kernel, uint32_t rank, const size_t* offset,
               const size_t* global, const size_t* local, uint32_t count, const cl_event* after,
               cl_event* event) {
  size_t items = 1;
  for (uint32_t axis = 0; axis < rank; ++axis) items *= local[axis];
  if (has(kNoLaunches) || (has(kGroupsOf12) && items > kGroupItems) ||
      (has(kLittleLocalMemory) && local_bytes_of(kernel) > kLocalBytes)) {
    if (!has(kLateRefusals)) return refuse(kOutOfResources);
    failure_pending = true;
    using Mark = int32_t (*)(cl_command_queue, uint32_t, const cl_event*, cl_event*);
    return reinterpret_cast<Mark>(system_function("clEnqueueMarkerWithWaitList"))(queue, count,
                                                                                  after, event);
  }
  return SYSTEM(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, count, after,
                                        event);
}

int32_t wait(uint32_t count, const cl_event* events) {
  const int32_t status = SYSTEM(clWaitForEvents)(count, events);
  if (!failure_pending) return status;
  failure_pending = false;
  return refuse(kEarlierFailure);
}

void* extension_function(cl_platform_id platform, const char* name) {
  if (has(kNoExtensionSymbols)) return nullptr;
  return SYSTEM(clGetExtensionFunctionAddressForPlatform)(platform, name);
}

}  // namespace

void* weak_function(const char* name) {
// The cast checks the function's type.
#define OWN(name, function)                                                    \
  {                                                                            \
    #name, reinterpret_cast<void*>(static_cast<decltype(Api::name)>(function)) \
  }
  static const std::map<std::string, void*> own = {
      OWN(clGetDeviceInfo, device_info),
      OWN(clCreateBuffer, create_buffer),
      OWN(clCreateImage, create_image),
      OWN(clCreateProgramWithSource, from_source),
      OWN(clCreateProgramWithBinary, from_binary),
      OWN(clBuildProgram, build),
      OWN(clGetProgramInfo, program_info),
      OWN(clEnqueueNDRangeKernel, launch),
      OWN(clWaitForEvents, wait),
      OWN(clGetExtensionFunctionAddressForPlatform, extension_function)};
  if (system_function(name) == nullptr) return nullptr;
  if (has(kNoExtensionSymbols) && std::strcmp(name, "clCreateImage") == 0) return nullptr;
  const auto found = own.find(name);
  return found != own.end() ? found->second : system_function(name);
}
