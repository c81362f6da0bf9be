#pragma once

#include <dlfcn.h>

#include <atomic>
#include <cstdint>

extern "C" {
// What the weak device has seen. Tests reach this through ctypes.
struct WeakCounts {
  std::atomic<int64_t> refusals, source_programs, binary_programs, bytes_moved, copies;
};
__attribute__((visibility("default"))) extern WeakCounts weak_counts;
}

// The OpenCL function of this name, as the weak device has it. Null if it has none.
void* weak_function(const char* name);

// The same of the system's ICD loader.
static inline void* system_function(const char* name) {
  static void* const loader = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  return loader != nullptr ? dlsym(loader, name) : nullptr;
}
