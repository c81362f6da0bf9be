#include "opencl/library.h"

#include <dlfcn.h>

#include <deque>
#include <map>

#include "base/error.h"

namespace clpace::cl {
namespace {

// Positions in the dispatch table that starts every object of an ICD (cl_khr_icd).
size_t dispatch_slot(std::string_view function) {
  static const std::map<std::string_view, size_t> kSlots = {{"clGetPlatformIDs", 0},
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
                                                            {"clWaitForEvents", 41},
                                                            {"clReleaseEvent", 44},
                                                            {"clGetEventProfilingInfo", 45},
                                                            {"clFlush", 46},
                                                            {"clFinish", 47},
                                                            {"clEnqueueReadBuffer", 48},
                                                            {"clEnqueueWriteBuffer", 49},
                                                            {"clEnqueueMapBuffer", 56},
                                                            {"clEnqueueUnmapMemObject", 58},
                                                            {"clEnqueueNDRangeKernel", 59}};
  return kSlots.at(function);
}

template <typename Lookup>
const Api* bind_api(const std::string& library, Lookup lookup) {
  static auto& apis = *new std::deque<Api>();  // outlives every handle, even during exit
  Api api;
  const auto bind = [&](auto& entry, const char* function) {
    entry = reinterpret_cast<std::decay_t<decltype(entry)>>(lookup(function));
    if (entry == nullptr) fail(library, " has no ", function);
  };
#define CLPACE_BIND(name, result, parameters) bind(api.name, #name);
  CLPACE_CL_FUNCTIONS(CLPACE_BIND)
#undef CLPACE_BIND
  return &apis.emplace_back(api);
}

using ListPlatforms = decltype(Api::clGetPlatformIDs);

std::vector<cl_platform_id> platforms_of(ListPlatforms list) {
  uint32_t count = 0;
  if (list(0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<cl_platform_id> platforms(count);
  check(list(count, platforms.data(), nullptr), "clGetPlatformIDs");
  return platforms;
}

ListPlatforms icd_entry_point(void* library) {
  using GetExtension = void* (*)(const char*);
  const auto get = reinterpret_cast<GetExtension>(dlsym(library, "clGetExtensionFunctionAddress"));
  return get != nullptr ? reinterpret_cast<ListPlatforms>(get("clIcdGetPlatformIDsKHR")) : nullptr;
}

// TensorFlow exports its own LLVM, and a driver that binds to that one crashes. Loading the
// driver's dependencies first avoids it, at a price that other processes should not pay: the
// driver then bypasses any replacement of malloc.
int load_flags() {
#ifdef RTLD_DEEPBIND
  if (dlsym(RTLD_DEFAULT, "TF_Version") != nullptr ||
      dlsym(RTLD_DEFAULT, "LLVMContextCreate") != nullptr ||
      dlsym(RTLD_DEFAULT, "_ZN4llvm11LLVMContextC1Ev") != nullptr) {
    return RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND;
  }
#endif
  return RTLD_NOW | RTLD_LOCAL;
}

}  // namespace

std::vector<PlatformEntry> open_library(const std::string& name) {
  void* library = dlopen(name.c_str(), load_flags());
  if (library == nullptr) fail(dlerror());

  std::vector<PlatformEntry> entries;
  if (dlsym(library, "clEnqueueNDRangeKernel") != nullptr) {
    const Api* api = bind_api(name, [&](const char* function) { return dlsym(library, function); });
    for (cl_platform_id id : platforms_of(api->clGetPlatformIDs)) entries.push_back({api, id});
  } else if (const ListPlatforms list = icd_entry_point(library)) {
    for (cl_platform_id id : platforms_of(list)) {
      void* const* table = *reinterpret_cast<void* const* const*>(id);
      const auto lookup = [&](std::string_view function) {
        const size_t slot = dispatch_slot(function);
        return slot == 0 ? reinterpret_cast<void*>(list) : table[slot];
      };
      entries.push_back({bind_api(name, lookup), id});
    }
  } else {
    fail(name, " is not an OpenCL library");
  }
  return entries;
}

}  // namespace clpace::cl
