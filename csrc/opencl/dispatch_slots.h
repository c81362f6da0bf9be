#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

namespace clpace::cl {

// A function's position in the dispatch table that starts every object of an ICD (cl_khr_icd).
constexpr size_t dispatch_slot(std::string_view function) {
  constexpr std::pair<std::string_view, size_t> kSlots[] = {
      {"clGetPlatformInfo", 1},
      {"clGetDeviceIDs", 2},
      {"clGetDeviceInfo", 3},
      {"clCreateContext", 4},
      {"clReleaseContext", 7},
      {"clCreateCommandQueue", 9},
      {"clReleaseCommandQueue", 11},
      {"clCreateBuffer", 14},
      {"clReleaseMemObject", 18},
      {"clCreateProgramWithSource", 26},
      {"clCreateProgramWithBinary", 27},
      {"clReleaseProgram", 29},
      {"clBuildProgram", 30},
      {"clGetProgramInfo", 32},
      {"clGetProgramBuildInfo", 33},
      {"clCreateKernel", 34},
      {"clReleaseKernel", 37},
      {"clSetKernelArg", 38},
      {"clGetKernelWorkGroupInfo", 40},
      {"clWaitForEvents", 41},
      {"clGetEventInfo", 42},
      {"clReleaseEvent", 44},
      {"clGetEventProfilingInfo", 45},
      {"clFlush", 46},
      {"clFinish", 47},
      {"clEnqueueReadBuffer", 48},
      {"clEnqueueWriteBuffer", 49},
      {"clEnqueueCopyBuffer", 50},
      {"clEnqueueMapBuffer", 56},
      {"clEnqueueUnmapMemObject", 58},
      {"clEnqueueNDRangeKernel", 59},
      {"clCreateImage", 96},
      {"clGetExtensionFunctionAddressForPlatform", 107}};
  for (const auto& [name, slot] : kSlots) {
    if (name == function) return slot;
  }
  return 0;  // clGetPlatformIDs
}

}  // namespace clpace::cl
