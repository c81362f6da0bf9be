#include "opencl/library.h"

#include <dlfcn.h>

#include <deque>

#include "base/error.h"
#include "opencl/dispatch_slots.h"

namespace clpace::cl {
namespace {

template <typename Lookup>
const Api* bind_api(const std::string& library, Lookup lookup) {
  static auto& apis = *new std::deque<Api>();  // outlives every handle, even during exit
  Api api;
  const auto bind = [&](auto& entry, const char* function) {
    entry = reinterpret_cast<std::decay_t<decltype(entry)>>(lookup(function));
    return entry != nullptr;
  };
#define CLPACE_REQUIRE(name, result, parameters) \
  if (!bind(api.name, #name)) fail(library, " has no " #name);
#define CLPACE_TRY(name, result, parameters) bind(api.name, #name);
  CLPACE_CL_FUNCTIONS(CLPACE_REQUIRE)
  CLPACE_CL_OPTIONAL_FUNCTIONS(CLPACE_TRY)
#undef CLPACE_REQUIRE
#undef CLPACE_TRY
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
