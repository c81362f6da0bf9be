// Gives the system's device the extensions and faults of mobile drivers, and counts every call that
// breaks their rules. It takes the place of weak_device.cc behind failing_driver.cc.
// CLPACE_TEST_TRAITS is a comma-separated list of the names that `has` is asked about. Constants
// come from Khronos' headers or, for Qualcomm's, are spelled as in its cl_ext_qcom.h.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "weak_device.h"

#define CL_CONTEXT_PERF_HINT_QCOM 0x40C2
#define CL_PERF_HINT_HIGH_QCOM 0x40C3
#define CL_PERF_HINT_LOW_QCOM 0x40C5
#define CL_CONTEXT_PRIORITY_HINT_QCOM 0x40C9
#define CL_PRIORITY_HINT_HIGH_QCOM 0x40CA
#define CL_PRIORITY_HINT_LOW_QCOM 0x40CC
#define CL_DEVICE_RECORDABLE_QUEUE_MAX_SIZE 0x41DE
#define CL_QUEUE_RECORDABLE_QCOM (1U << 30U)

extern "C" {
// Tests reach this through ctypes. The hints are the last ones seen.
__attribute__((visibility("default"))) struct MobileCounts {
  int64_t violations, live_recordings, replays, launches, contexts;
  int64_t performance_hint, priority_hint, queue_priority;
} mobile_counts;
}

struct Recording {
  struct Launch {
    cl_kernel kernel;
    std::vector<size_t> global, local;
  };
  cl_context context;
  std::vector<Launch> launches;
  bool ended = false;
};

namespace {

constexpr cl_uint kRecordingSize = 2;
constexpr cl_int kInvalidProperty = -64;

std::map<cl_command_queue, Recording*> recorders;  // each with the recording that is open on it
std::set<Recording*> recordings;
std::multiset<cl_kernel> recorded_kernels;

bool has(const std::string& trait) {
  const char* traits = std::getenv("CLPACE_TEST_TRAITS");
  return (',' + std::string(traits != nullptr ? traits : "") + ',').find(',' + trait + ',') !=
         std::string::npos;
}

#define SYSTEM(name) reinterpret_cast<decltype(&(name))>(system_function(#name))

cl_int violation(cl_int status) {
  ++mobile_counts.violations;
  return status;
}

std::nullptr_t violation(cl_int status, cl_int* result) {
  *result = violation(status);
  return nullptr;
}

cl_context context_of(cl_command_queue queue) {
  void* context = nullptr;
  SYSTEM(clGetCommandQueueInfo)
  (queue, CL_QUEUE_CONTEXT, sizeof context, static_cast<void*>(&context), nullptr);
  return static_cast<cl_context>(context);
}

cl_int device_info(cl_device_id device, cl_uint key, size_t room, void* value, size_t* written) {
  const auto bytes = [&](const void* data, size_t size) {
    if (written != nullptr) *written = size;
    if (value != nullptr && room < size) return violation(CL_INVALID_VALUE);
    if (value != nullptr) std::memcpy(value, data, size);
    return CL_SUCCESS;
  };
  const auto text = [&](const char* answer) { return bytes(answer, std::strlen(answer) + 1); };
  if (key == CL_DEVICE_EXTENSIONS) {
    if (has("qualcomm")) {
      return text("cl_qcom_perf_hint cl_qcom_priority_hint cl_qcom_recordable_queues");
    }
    return text(has("priorities") ? "cl_khr_create_command_queue cl_khr_priority_hints" : "");
  }
  if (key == CL_DEVICE_RECORDABLE_QUEUE_MAX_SIZE && has("qualcomm")) {
    const cl_uint size = has("no_room") ? 0 : kRecordingSize;
    return bytes(&size, sizeof size);
  }
  if (key == CL_DEVICE_NAME && has("t628")) return text("Mali-T628");
  const cl_device_type gpu = CL_DEVICE_TYPE_GPU;
  if (key == CL_DEVICE_TYPE && has("t628")) return bytes(&gpu, sizeof gpu);
  if (key == CL_DEVICE_VERSION && has("opencl_1_1")) return text("OpenCL 1.1 v1.r4p0");
  return SYSTEM(clGetDeviceInfo)(device, key, room, value, written);
}

cl_context create_context(const cl_context_properties* properties, cl_uint count,
                          const cl_device_id* devices,
                          void (*notify)(const char*, const void*, size_t, void*), void* argument,
                          cl_int* status) {
  std::map<cl_context_properties, cl_context_properties> given;
  for (; *properties != 0; properties += 2) {
    if (!given.emplace(properties[0], properties[1]).second) {
      return violation(kInvalidProperty, status);
    }
  }
  const std::array<cl_context_properties, 3> plain = {CL_CONTEXT_PLATFORM,
                                                      given.at(CL_CONTEXT_PLATFORM), 0};
  given.erase(CL_CONTEXT_PLATFORM);
  for (const auto& [key, value] : given) {
    const bool is_performance = key == CL_CONTEXT_PERF_HINT_QCOM &&
                                value >= CL_PERF_HINT_HIGH_QCOM && value <= CL_PERF_HINT_LOW_QCOM;
    const bool is_priority = key == CL_CONTEXT_PRIORITY_HINT_QCOM &&
                             value >= CL_PRIORITY_HINT_HIGH_QCOM &&
                             value <= CL_PRIORITY_HINT_LOW_QCOM;
    if (!has("qualcomm") || !(is_performance || is_priority)) {
      return violation(kInvalidProperty, status);
    }
    (is_performance ? mobile_counts.performance_hint : mobile_counts.priority_hint) = value;
  }
  ++mobile_counts.contexts;
  return SYSTEM(clCreateContext)(plain.data(), count, devices, notify, argument, status);
}

cl_command_queue create_queue(cl_context context, cl_device_id device, cl_bitfield flags,
                              cl_int* status) {
  // The real one would hang later.
  if (has("t628") && (flags & CL_QUEUE_PROFILING_ENABLE) != 0) violation(CL_SUCCESS);
  if ((flags & CL_QUEUE_RECORDABLE_QCOM) == 0) {
    return SYSTEM(clCreateCommandQueue)(context, device, flags, status);
  }
  if (!has("qualcomm") || flags != CL_QUEUE_RECORDABLE_QCOM) {
    return violation(CL_INVALID_QUEUE_PROPERTIES, status);
  }
  cl_command_queue queue = SYSTEM(clCreateCommandQueue)(context, device, 0, status);
  recorders[queue] = nullptr;
  return queue;
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties_khr* properties,
                                              cl_int* status) {
  const std::set<cl_queue_properties_khr> priorities = {
      CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_LOW_KHR};
  cl_bitfield flags = 0;
  for (; *properties != 0; properties += 2) {
    if (properties[0] == CL_QUEUE_PROPERTIES) {
      flags = properties[1];
    } else if (properties[0] == CL_QUEUE_PRIORITY_KHR && priorities.count(properties[1]) > 0) {
      mobile_counts.queue_priority = properties[1];
    } else {
      return violation(CL_INVALID_VALUE, status);
    }
  }
  // Through the exported function, which counts the queue among the live objects.
  void* exported =
      dlsym(dlopen(std::getenv("CLPACE_OPENCL_LIBRARY"), RTLD_NOW), "clCreateCommandQueue");
  return reinterpret_cast<decltype(&clCreateCommandQueue)>(exported)(context, device, flags,
                                                                     status);
}

cl_int release_queue(cl_command_queue queue) {
  recorders.erase(queue);
  return SYSTEM(clReleaseCommandQueue)(queue);
}

// A real recording keeps the arguments that it was made with. This one could not.
cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (recorded_kernels.count(kernel) > 0) return violation(CL_INVALID_OPERATION);
  return SYSTEM(clSetKernelArg)(kernel, index, size, value);
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
              const size_t* global, const size_t* local, cl_uint count, const cl_event* after,
              cl_event* event) {
  if (recorders.count(queue) == 0) {
    ++mobile_counts.launches;
    return SYSTEM(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, count, after,
                                          event);
  }
  Recording* recording = recorders[queue];
  if (recording == nullptr || offset != nullptr || count > 0 || event != nullptr) {
    return violation(CL_INVALID_OPERATION);
  }
  if (recording->launches.size() == kRecordingSize) return violation(CL_OUT_OF_RESOURCES);
  recording->launches.push_back({kernel, {global, global + rank}, {local, local + rank}});
  recorded_kernels.insert(kernel);
  return SYSTEM(clRetainKernel)(kernel);
}

// A recordable queue takes no other command.
#define NOT_RECORDABLE(name)                                                                      \
  {#name, reinterpret_cast<void*>(                                                                \
              static_cast<decltype(&(name))>([](cl_command_queue queue, auto... rest) -> cl_int { \
                if (recorders.count(queue) > 0) return violation(CL_INVALID_COMMAND_QUEUE);       \
                return SYSTEM(name)(queue, rest...);                                              \
              }))}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Recording* clNewRecordingQCOM(cl_command_queue queue, cl_int* status) {
  if (recorders.count(queue) == 0) return violation(CL_INVALID_COMMAND_QUEUE, status);
  if (recorders[queue] != nullptr) return violation(CL_INVALID_OPERATION, status);
  *status = CL_SUCCESS;
  ++mobile_counts.live_recordings;
  return recorders[queue] = *recordings.insert(new Recording{context_of(queue)}).first;
}

cl_int clEndRecordingQCOM(Recording* recording) {
  for (auto& [queue, open] : recorders) {
    if (open != recording) continue;
    open = nullptr;
    recording->ended = true;
    return CL_SUCCESS;
  }
  return violation(CL_INVALID_VALUE);
}

cl_int clReleaseRecordingQCOM(Recording* recording) {
  if (recordings.erase(recording) == 0) return violation(CL_INVALID_VALUE);
  if (!recording->ended) clEndRecordingQCOM(recording);
  for (const Recording::Launch& each : recording->launches) {
    recorded_kernels.erase(recorded_kernels.find(each.kernel));
    SYSTEM(clReleaseKernel)(each.kernel);
  }
  delete recording;
  --mobile_counts.live_recordings;
  return CL_SUCCESS;
}

cl_int clEnqueueRecordingQCOM(cl_command_queue queue, Recording* recording, size_t arguments,
                              const void* argument_list, size_t offsets, const void* offset_list,
                              size_t grids, const void* grid_list, size_t groups,
                              const void* group_list, cl_uint count, const cl_event* after,
                              cl_event* event) {
  if (recorders.count(queue) > 0) return violation(CL_INVALID_COMMAND_QUEUE);
  if (recordings.count(recording) == 0 || !recording->ended) return violation(CL_INVALID_VALUE);
  if (recording->context != context_of(queue)) return violation(CL_INVALID_CONTEXT);
  // Changes and events are valid, but are not implemented here.
  if (arguments + offsets + grids + groups + count > 0 || argument_list != nullptr ||
      offset_list != nullptr || grid_list != nullptr || group_list != nullptr || after != nullptr ||
      event != nullptr) {
    return violation(CL_INVALID_VALUE);
  }
  const bool is_short = recording->launches.size() < kRecordingSize;
  if (is_short && has("refuses_last_recording")) return CL_OUT_OF_RESOURCES;
  ++mobile_counts.replays;
  if (has("skips_recordings")) return CL_SUCCESS;
  for (auto& [kernel, global, local] : recording->launches) {
    const cl_int status = SYSTEM(clEnqueueNDRangeKernel)(
        queue, kernel, global.size(), nullptr, global.data(), local.data(), 0, nullptr, nullptr);
    if (status != CL_SUCCESS) return status;
  }
  return CL_SUCCESS;
}
}
#pragma GCC visibility pop

namespace {

#define ENTRY(name, function) {#name, reinterpret_cast<void*>(function)}

void* extension_function(cl_platform_id, const char* name) {
  static const std::map<std::string, void*> functions = {
      ENTRY(clNewRecordingQCOM, clNewRecordingQCOM), ENTRY(clEndRecordingQCOM, clEndRecordingQCOM),
      ENTRY(clReleaseRecordingQCOM, clReleaseRecordingQCOM),
      ENTRY(clEnqueueRecordingQCOM, clEnqueueRecordingQCOM),
      ENTRY(clCreateCommandQueueWithPropertiesKHR, create_queue_with_properties)};
  const auto found = functions.find(name);
  return found != functions.end() && !has("only_exports") ? found->second : nullptr;
}

}  // namespace

void* weak_function(const char* name) {
  static const std::map<std::string, void*> own = {
      ENTRY(clGetDeviceInfo, device_info),
      ENTRY(clCreateContext, create_context),
      ENTRY(clCreateCommandQueue, create_queue),
      ENTRY(clReleaseCommandQueue, release_queue),
      ENTRY(clSetKernelArg, set_argument),
      ENTRY(clEnqueueNDRangeKernel, launch),
      ENTRY(clGetExtensionFunctionAddressForPlatform, extension_function),
      NOT_RECORDABLE(clEnqueueReadBuffer),
      NOT_RECORDABLE(clEnqueueWriteBuffer),
      NOT_RECORDABLE(clFlush),
      NOT_RECORDABLE(clFinish)};
  const auto found = own.find(name);
  return found != own.end() ? found->second : system_function(name);
}
