// The part of the OpenCL 1.2 interface that clpace uses. It is declared here so that building needs
// no OpenCL headers; a test compares it with Khronos' own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace clpace::cl {

using cl_platform_id = struct Platform*;
using cl_device_id = struct DeviceObject*;
using cl_context = struct ContextObject*;
using cl_command_queue = struct QueueObject*;
using cl_mem = struct MemoryObject*;
using cl_program = struct ProgramObject*;
using cl_kernel = struct KernelObject*;
using cl_event = struct EventObject*;

struct cl_image_format {
  uint32_t order;
  uint32_t type;
};

struct cl_image_desc {
  uint32_t type;
  size_t width, height, depth, array_size, row_pitch, slice_pitch;
  uint32_t mip_levels, samples;
  cl_mem buffer;
};

// Each entry: our name, the value, the name in Khronos' headers.
// clang-format off
#define CLPACE_CL_CONSTANTS(X) \
  X(kDeviceTypeCpu, 2, CL_DEVICE_TYPE_CPU) \
  X(kDeviceTypeGpu, 4, CL_DEVICE_TYPE_GPU) \
  X(kDeviceTypeAll, 0xffffffff, CL_DEVICE_TYPE_ALL) \
  X(kPlatformName, 0x0902, CL_PLATFORM_NAME) \
  X(kDeviceType, 0x1000, CL_DEVICE_TYPE) \
  X(kDeviceVendorId, 0x1001, CL_DEVICE_VENDOR_ID) \
  X(kDeviceComputeUnits, 0x1002, CL_DEVICE_MAX_COMPUTE_UNITS) \
  X(kDeviceMaxGroupSize, 0x1004, CL_DEVICE_MAX_WORK_GROUP_SIZE) \
  X(kDeviceMaxItemSizes, 0x1005, CL_DEVICE_MAX_WORK_ITEM_SIZES) \
  X(kDeviceMaxAllocation, 0x1010, CL_DEVICE_MAX_MEM_ALLOC_SIZE) \
  X(kDeviceMaxImageHeight, 0x1012, CL_DEVICE_IMAGE2D_MAX_HEIGHT) \
  X(kDeviceMaxParameterSize, 0x1017, CL_DEVICE_MAX_PARAMETER_SIZE) \
  X(kDeviceImageSupport, 0x1016, CL_DEVICE_IMAGE_SUPPORT) \
  X(kDeviceMaxImageBuffer, 0x1040, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE) \
  X(kDeviceSingleFpConfig, 0x101b, CL_DEVICE_SINGLE_FP_CONFIG) \
  X(kDeviceMemorySize, 0x101f, CL_DEVICE_GLOBAL_MEM_SIZE) \
  X(kDeviceLocalMemoryType, 0x1022, CL_DEVICE_LOCAL_MEM_TYPE) \
  X(kDeviceLocalMemorySize, 0x1023, CL_DEVICE_LOCAL_MEM_SIZE) \
  X(kDeviceAvailable, 0x1027, CL_DEVICE_AVAILABLE) \
  X(kDeviceCompilerAvailable, 0x1028, CL_DEVICE_COMPILER_AVAILABLE) \
  X(kDeviceName, 0x102b, CL_DEVICE_NAME) \
  X(kDeviceVendor, 0x102c, CL_DEVICE_VENDOR) \
  X(kDriverVersion, 0x102d, CL_DRIVER_VERSION) \
  X(kDeviceProfile, 0x102e, CL_DEVICE_PROFILE) \
  X(kDeviceVersion, 0x102f, CL_DEVICE_VERSION) \
  X(kDeviceExtensions, 0x1030, CL_DEVICE_EXTENSIONS) \
  X(kDeviceHostUnifiedMemory, 0x1035, CL_DEVICE_HOST_UNIFIED_MEMORY) \
  X(kDeviceNativeFloatWidth, 0x103a, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT) \
  X(kDeviceComputeCapabilityMajor, 0x4000, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) \
  X(kExactDivideAndSqrt, 128, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) \
  X(kDedicatedLocalMemory, 1, CL_LOCAL) \
  X(kContextPlatform, 0x1084, CL_CONTEXT_PLATFORM) \
  X(kQueueProfiling, 2, CL_QUEUE_PROFILING_ENABLE) \
  X(kMemReadWrite, 1, CL_MEM_READ_WRITE) \
  X(kMemReadOnly, 4, CL_MEM_READ_ONLY) \
  X(kMemAllocHostPointer, 16, CL_MEM_ALLOC_HOST_PTR) \
  X(kMemCopyHostPointer, 32, CL_MEM_COPY_HOST_PTR) \
  X(kImage2d, 0x10f1, CL_MEM_OBJECT_IMAGE2D) \
  X(kImageOverBuffer, 0x10f6, CL_MEM_OBJECT_IMAGE1D_BUFFER) \
  X(kTexelOfFour, 0x10b5, CL_RGBA) \
  X(kTexelHalf, 0x10dd, CL_HALF_FLOAT) \
  X(kTexelFloat, 0x10de, CL_FLOAT) \
  X(kMapRead, 1, CL_MAP_READ) \
  X(kMapWrite, 2, CL_MAP_WRITE) \
  X(kProgramBinarySizes, 0x1165, CL_PROGRAM_BINARY_SIZES) \
  X(kProgramBinaries, 0x1166, CL_PROGRAM_BINARIES) \
  X(kProgramBuildLog, 0x1183, CL_PROGRAM_BUILD_LOG) \
  X(kKernelGroupSize, 0x11b0, CL_KERNEL_WORK_GROUP_SIZE) \
  X(kKernelLocalMemory, 0x11b2, CL_KERNEL_LOCAL_MEM_SIZE) \
  X(kKernelPrivateMemory, 0x11b4, CL_KERNEL_PRIVATE_MEM_SIZE) \
  X(kEventQueue, 0x11d0, CL_EVENT_COMMAND_QUEUE) \
  X(kEventStatus, 0x11d3, CL_EVENT_COMMAND_EXECUTION_STATUS) \
  X(kEventRunning, 1, CL_RUNNING) \
  X(kProfilingQueued, 0x1280, CL_PROFILING_COMMAND_QUEUED) \
  X(kProfilingSubmit, 0x1281, CL_PROFILING_COMMAND_SUBMIT) \
  X(kProfilingStart, 0x1282, CL_PROFILING_COMMAND_START) \
  X(kProfilingEnd, 0x1283, CL_PROFILING_COMMAND_END)

// Each entry: the name, the result, the parameters.
#define CLPACE_CL_FUNCTIONS(X) \
  X(clGetPlatformIDs, int32_t, (uint32_t, cl_platform_id*, uint32_t*)) \
  X(clGetPlatformInfo, int32_t, (cl_platform_id, uint32_t, size_t, void*, size_t*)) \
  X(clGetDeviceIDs, int32_t, (cl_platform_id, uint64_t, uint32_t, cl_device_id*, uint32_t*)) \
  X(clGetDeviceInfo, int32_t, (cl_device_id, uint32_t, size_t, void*, size_t*)) \
  X(clCreateContext, cl_context, (const intptr_t*, uint32_t, const cl_device_id*, \
                                  void (*)(const char*, const void*, size_t, void*), void*, int32_t*)) \
  X(clReleaseContext, int32_t, (cl_context)) \
  X(clCreateCommandQueue, cl_command_queue, (cl_context, cl_device_id, uint64_t, int32_t*)) \
  X(clReleaseCommandQueue, int32_t, (cl_command_queue)) \
  X(clCreateBuffer, cl_mem, (cl_context, uint64_t, size_t, void*, int32_t*)) \
  X(clReleaseMemObject, int32_t, (cl_mem)) \
  X(clCreateProgramWithSource, cl_program, (cl_context, uint32_t, const char**, const size_t*, int32_t*)) \
  X(clCreateProgramWithBinary, cl_program, (cl_context, uint32_t, const cl_device_id*, const size_t*, \
                                            const unsigned char**, int32_t*, int32_t*)) \
  X(clReleaseProgram, int32_t, (cl_program)) \
  X(clBuildProgram, int32_t, (cl_program, uint32_t, const cl_device_id*, const char*, \
                              void (*)(cl_program, void*), void*)) \
  X(clGetProgramInfo, int32_t, (cl_program, uint32_t, size_t, void*, size_t*)) \
  X(clGetProgramBuildInfo, int32_t, (cl_program, cl_device_id, uint32_t, size_t, void*, size_t*)) \
  X(clCreateKernel, cl_kernel, (cl_program, const char*, int32_t*)) \
  X(clReleaseKernel, int32_t, (cl_kernel)) \
  X(clSetKernelArg, int32_t, (cl_kernel, uint32_t, size_t, const void*)) \
  X(clWaitForEvents, int32_t, (uint32_t, const cl_event*)) \
  X(clReleaseEvent, int32_t, (cl_event)) \
  X(clGetEventProfilingInfo, int32_t, (cl_event, uint32_t, size_t, void*, size_t*)) \
  X(clFlush, int32_t, (cl_command_queue)) \
  X(clFinish, int32_t, (cl_command_queue)) \
  X(clEnqueueReadBuffer, int32_t, (cl_command_queue, cl_mem, uint32_t, size_t, size_t, void*, \
                                   uint32_t, const cl_event*, cl_event*)) \
  X(clEnqueueWriteBuffer, int32_t, (cl_command_queue, cl_mem, uint32_t, size_t, size_t, const void*, \
                                    uint32_t, const cl_event*, cl_event*)) \
  X(clEnqueueCopyBuffer, int32_t, (cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, \
                                   uint32_t, const cl_event*, cl_event*)) \
  X(clEnqueueMapBuffer, void*, (cl_command_queue, cl_mem, uint32_t, uint64_t, size_t, size_t, \
                                uint32_t, const cl_event*, cl_event*, int32_t*)) \
  X(clEnqueueUnmapMemObject, int32_t, (cl_command_queue, cl_mem, void*, uint32_t, const cl_event*, \
                                       cl_event*)) \
  X(clEnqueueNDRangeKernel, int32_t, (cl_command_queue, cl_kernel, uint32_t, const size_t*, \
                                      const size_t*, const size_t*, uint32_t, const cl_event*, cl_event*))

// These may be missing, and are then null.
#define CLPACE_CL_OPTIONAL_FUNCTIONS(X) \
  X(clCreateImage, cl_mem, (cl_context, uint64_t, const cl_image_format*, const cl_image_desc*, \
                            void*, int32_t*)) \
  X(clGetEventInfo, int32_t, (cl_event, uint32_t, size_t, void*, size_t*)) \
  X(clGetKernelWorkGroupInfo, int32_t, (cl_kernel, cl_device_id, uint32_t, size_t, void*, size_t*)) \
  X(clGetExtensionFunctionAddressForPlatform, void*, (cl_platform_id, const char*))
// clang-format on

#define CLPACE_DECLARE(name, value, khronos_name) inline constexpr uint32_t name = value;
CLPACE_CL_CONSTANTS(CLPACE_DECLARE)
#undef CLPACE_DECLARE

// One library's entry points.
struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration
#define CLPACE_DECLARE(name, result, parameters) result(*name) parameters = nullptr;
  CLPACE_CL_FUNCTIONS(CLPACE_DECLARE)
  CLPACE_CL_OPTIONAL_FUNCTIONS(CLPACE_DECLARE)
#undef CLPACE_DECLARE
  // Any other function that the library exports, or null.
  std::function<void*(const char*)> exported;
};

[[noreturn]] void throw_status(int32_t status, const char* call);

// Throws Error, naming the call and the status, unless it succeeded.
inline void check(int32_t status, const char* call) {
  if (status != 0) throw_status(status, call);
}

// The answer to a clGet*Info query for text, or nothing if the query fails.
template <typename Query, typename... Subject>
std::string query_text(Query query, Subject... subject) {
  size_t size = 0;
  if (query(subject..., 0, nullptr, &size) != 0) return "";
  std::string text(size, '\0');
  if (query(subject..., size, text.data(), nullptr) != 0) return "";
  text.erase(text.find_last_not_of(std::string(" \n\0", 3)) + 1);
  return text;
}

}  // namespace clpace::cl
