// The OpenCL functions that the layer stands in front of. A test compares them with Khronos' own.
#pragma once

#include "opencl/api.h"

namespace clpace::layer {

using Queue = cl::cl_command_queue;
using Event = cl::cl_event;
using Pointer = const void*;
enum class Blocking : uint32_t { kNo };

// What a call means for the flushes around it.
enum class Role {
  kLaunch,
  kFlush,
  kFinish,
  kWaitForEvents,
  kRelease,
  kQuietCommand,    // Only its event shows that it has run.
  kVisibleCommand,  // It changes what the host or another interface sees.
  kSideChannel,     // From now on, the host may see any kernel's progress.
  kExtension,       // Hands out functions that bypass the layer.
};

#define CLPACE_EVENTS uint32_t, const Event*, Event*
#define CLPACE_REGION Pointer, Pointer, Pointer, size_t, size_t, size_t, size_t

// Each entry: the name, its slot in the dispatch table, its role, its number of parameters, and its
// type.
// clang-format off
#define CLPACE_LAYER_FUNCTIONS(X) \
  X(clReleaseCommandQueue, 11, kRelease, 1, int32_t(Queue)) \
  X(clWaitForEvents, 41, kWaitForEvents, 2, int32_t(uint32_t, const Event*)) \
  X(clFlush, 46, kFlush, 1, int32_t(Queue)) \
  X(clFinish, 47, kFinish, 1, int32_t(Queue)) \
  X(clEnqueueReadBuffer, 48, kVisibleCommand, 9, int32_t(Queue, Pointer, Blocking, size_t, size_t, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueWriteBuffer, 49, kQuietCommand, 9, int32_t(Queue, Pointer, Blocking, size_t, size_t, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueCopyBuffer, 50, kQuietCommand, 9, int32_t(Queue, Pointer, Pointer, size_t, size_t, size_t, CLPACE_EVENTS)) \
  X(clEnqueueReadImage, 51, kVisibleCommand, 11, int32_t(Queue, Pointer, Blocking, Pointer, Pointer, size_t, size_t, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueWriteImage, 52, kQuietCommand, 11, int32_t(Queue, Pointer, Blocking, Pointer, Pointer, size_t, size_t, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueCopyImage, 53, kQuietCommand, 9, int32_t(Queue, Pointer, Pointer, Pointer, Pointer, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueCopyImageToBuffer, 54, kQuietCommand, 9, int32_t(Queue, Pointer, Pointer, Pointer, Pointer, size_t, CLPACE_EVENTS)) \
  X(clEnqueueCopyBufferToImage, 55, kQuietCommand, 9, int32_t(Queue, Pointer, Pointer, size_t, Pointer, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueMapBuffer, 56, kVisibleCommand, 10, void*(Queue, Pointer, Blocking, uint64_t, size_t, size_t, CLPACE_EVENTS, Pointer)) \
  X(clEnqueueMapImage, 57, kVisibleCommand, 12, void*(Queue, Pointer, Blocking, uint64_t, Pointer, Pointer, Pointer, Pointer, CLPACE_EVENTS, Pointer)) \
  X(clEnqueueUnmapMemObject, 58, kQuietCommand, 6, int32_t(Queue, Pointer, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueNDRangeKernel, 59, kLaunch, 9, int32_t(Queue, Pointer, uint32_t, Pointer, const size_t*, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueTask, 60, kQuietCommand, 5, int32_t(Queue, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueNativeKernel, 61, kVisibleCommand, 10, int32_t(Queue, Pointer, Pointer, size_t, uint32_t, Pointer, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueMarker, 62, kQuietCommand, 2, int32_t(Queue, Event*)) \
  X(clEnqueueAcquireGLObjects, 72, kVisibleCommand, 6, int32_t(Queue, uint32_t, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueReleaseGLObjects, 73, kVisibleCommand, 6, int32_t(Queue, uint32_t, Pointer, CLPACE_EVENTS)) \
  X(clSetMemObjectDestructorCallback, 83, kSideChannel, 3, int32_t(Pointer, Pointer, Pointer)) \
  X(clEnqueueReadBufferRect, 86, kVisibleCommand, 14, int32_t(Queue, Pointer, Blocking, CLPACE_REGION, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueWriteBufferRect, 87, kQuietCommand, 14, int32_t(Queue, Pointer, Blocking, CLPACE_REGION, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueCopyBufferRect, 88, kQuietCommand, 13, int32_t(Queue, Pointer, Pointer, CLPACE_REGION, CLPACE_EVENTS)) \
  X(clEnqueueFillBuffer, 102, kQuietCommand, 9, int32_t(Queue, Pointer, Pointer, size_t, size_t, size_t, CLPACE_EVENTS)) \
  X(clEnqueueFillImage, 103, kQuietCommand, 8, int32_t(Queue, Pointer, Pointer, Pointer, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueMigrateMemObjects, 104, kQuietCommand, 7, int32_t(Queue, uint32_t, Pointer, uint64_t, CLPACE_EVENTS)) \
  X(clEnqueueMarkerWithWaitList, 105, kQuietCommand, 4, int32_t(Queue, CLPACE_EVENTS)) \
  X(clEnqueueBarrierWithWaitList, 106, kQuietCommand, 4, int32_t(Queue, CLPACE_EVENTS)) \
  X(clGetExtensionFunctionAddressForPlatform, 107, kExtension, 2, void*(Pointer, const char*)) \
  X(clEnqueueAcquireEGLObjectsKHR, 120, kVisibleCommand, 6, int32_t(Queue, uint32_t, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueReleaseEGLObjectsKHR, 121, kVisibleCommand, 6, int32_t(Queue, uint32_t, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueSVMFree, 128, kVisibleCommand, 8, int32_t(Queue, uint32_t, Pointer, Pointer, Pointer, CLPACE_EVENTS)) \
  X(clEnqueueSVMMemcpy, 129, kVisibleCommand, 8, int32_t(Queue, Blocking, Pointer, Pointer, size_t, CLPACE_EVENTS)) \
  X(clEnqueueSVMMemFill, 130, kVisibleCommand, 8, int32_t(Queue, Pointer, Pointer, size_t, size_t, CLPACE_EVENTS)) \
  X(clEnqueueSVMMap, 131, kVisibleCommand, 8, int32_t(Queue, Blocking, uint64_t, Pointer, size_t, CLPACE_EVENTS)) \
  X(clEnqueueSVMUnmap, 132, kQuietCommand, 5, int32_t(Queue, Pointer, CLPACE_EVENTS)) \
  X(clSetKernelArgSVMPointer, 134, kSideChannel, 3, int32_t(Pointer, uint32_t, Pointer)) \
  X(clSetKernelExecInfo, 135, kSideChannel, 4, int32_t(Pointer, uint32_t, size_t, Pointer)) \
  X(clEnqueueSVMMigrateMem, 139, kQuietCommand, 8, int32_t(Queue, uint32_t, Pointer, Pointer, uint64_t, CLPACE_EVENTS))
// clang-format on

// The functions that the layer passes its calls to.
struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration
#define CLPACE_DECLARE(name, slot, role, count, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  CLPACE_LAYER_FUNCTIONS(CLPACE_DECLARE)
#undef CLPACE_DECLARE
  decltype(cl::Api::clGetEventInfo) clGetEventInfo = nullptr;
};

}  // namespace clpace::layer
