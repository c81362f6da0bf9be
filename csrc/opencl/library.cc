#include "opencl/library.h"

#include <dlfcn.h>

#include <deque>

#include "base/error.h"
#include "opencl/dispatch_slots.h"

namespace clpace::cl {
namespace {

using Lookup = decltype(Api::exported);

template <typename Function>
Function* symbol(void* library, const char* name) {
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

const Api* bind_api(const std::string& library, const Lookup& lookup, const Lookup& exported) {
  static auto& apis = *new std::deque<Api>();  // outlives every handle, even during exit
  Api api;
  api.exported = exported;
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
  const auto get = symbol<void*(const char*)>(library, "clGetExtensionFunctionAddress");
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

// Android keeps vendors' libraries in a linker namespace, "sphal", that an app's dlopen does not
// search.
void* load_from_vendor_namespace(const std::string& name) {
  static const auto load_there = symbol<void*(const char*, int)>(
      dlopen("libvndksupport.so", RTLD_NOW | RTLD_LOCAL), "android_load_sphal_library");
  return load_there != nullptr ? load_there(name.c_str(), load_flags()) : nullptr;
}

void* load(const std::string& name) {
  if (void* library = dlopen(name.c_str(), load_flags())) return library;
  const std::string problem = dlerror();
  if (void* library = load_from_vendor_namespace(name)) return library;
  fail(problem);
}

// Pixel's and the automotive library must be switched on, and then hand out the functions.
Lookup exports_of(void* library) {
  if (const auto enable = symbol<void()>(library, "enableOpenCL")) enable();
  const auto hand_out = symbol<void*(const char*)>(library, "loadOpenCLPointer");
  return [=](const char* name) {
    void* function = hand_out != nullptr ? hand_out(name) : nullptr;
    return function != nullptr ? function : dlsym(library, name);
  };
}

}  // namespace

std::vector<PlatformEntry> open_library(const std::string& name) {
  void* library = load(name);
  const Lookup exported = exports_of(library);

  std::vector<PlatformEntry> entries;
  if (exported("clEnqueueNDRangeKernel") != nullptr) {
    const Api* api = bind_api(name, exported, exported);
    for (cl_platform_id id : platforms_of(api->clGetPlatformIDs)) entries.push_back({api, id});
  } else if (const ListPlatforms list = icd_entry_point(library)) {
    for (cl_platform_id id : platforms_of(list)) {
      void* const* table = *reinterpret_cast<void* const* const*>(id);
      const auto lookup = [&](std::string_view function) {
        const size_t slot = dispatch_slot(function);
        return slot == 0 ? reinterpret_cast<void*>(list) : table[slot];
      };
      entries.push_back({bind_api(name, lookup, exported), id});
    }
  } else {
    fail(name, " is not an OpenCL library");
  }
  return entries;
}

// Some of Qualcomm's drivers only export their extensions' functions.
void* extension_function(const Device& device, const char* name) {
  const auto ask = device.api->clGetExtensionFunctionAddressForPlatform;
  void* function = ask != nullptr ? ask(device.platform_id, name) : nullptr;
  if (function == nullptr) function = device.api->exported(name);
  if (function == nullptr) fail("the driver has no ", name);
  return function;
}

}  // namespace clpace::cl
