// For LD_PRELOAD: counts the allocations, sleeps and writes that libclpace makes on a watched
// thread, itself or through the standard libraries. Those of the runtime and the driver are not
// its.
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <cstdint>
#include <cstring>
#include <ctime>
#include <initializer_list>
#include <utility>

#define EXPORT extern "C" __attribute__((visibility("default")))

struct Counts {
  int64_t allocations;
  int64_t sleeps;
  int64_t writes;
};

namespace {

// This model of storage never allocates.
__attribute__((tls_model("initial-exec"))) thread_local Counts* watched = nullptr;

struct Lookup {
  uintptr_t address;
  const char* library = "";
};

// dladdr would search the symbols too, which is too slow while a driver's compiler allocates.
int find_library(dl_phdr_info* library, size_t /*size*/, void* data) {
  Lookup& lookup = *static_cast<Lookup*>(data);
  for (int i = 0; i < library->dlpi_phnum; ++i) {
    const auto& segment = library->dlpi_phdr[i];
    if (lookup.address - library->dlpi_addr - segment.p_vaddr >= segment.p_memsz) continue;
    lookup.library = library->dlpi_name;
    return 1;
  }
  return 0;
}

_Unwind_Reason_Code find_caller(_Unwind_Context* frame, void* is_clpace) {
  Lookup lookup{_Unwind_GetIP(frame)};
  dl_iterate_phdr(find_library, &lookup);
  for (const char* between : {"call_counter.so", "/libstdc++.so", "/libc.so"}) {
    if (std::strstr(lookup.library, between) != nullptr) return _URC_NO_REASON;
  }
  *static_cast<bool*>(is_clpace) = std::strstr(lookup.library, "/libclpace.so") != nullptr;
  return _URC_END_OF_STACK;
}

void count(int64_t Counts::* kind) {
  Counts* const counts = std::exchange(watched, nullptr);  // Unwinding may allocate too.
  if (counts == nullptr) return;
  bool is_clpace = false;
  _Unwind_Backtrace(find_caller, &is_clpace);
  if (is_clpace) ++(counts->*kind);
  watched = counts;
}

}  // namespace

// Adds this thread's calls to `counts`, until it is called with null.
EXPORT void watch(Counts* counts) { watched = counts; }

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator
extern "C" void* __libc_malloc(size_t);
extern "C" void* __libc_calloc(size_t, size_t);
// NOLINTEND(bugprone-reserved-identifier)

EXPORT void* malloc(size_t size) noexcept {
  count(&Counts::allocations);
  return __libc_malloc(size);
}

EXPORT void* calloc(size_t items, size_t size) noexcept {
  count(&Counts::allocations);
  return __libc_calloc(items, size);
}

EXPORT int nanosleep(const timespec* wanted, timespec* left) {
  count(&Counts::sleeps);
  return static_cast<int>(syscall(SYS_nanosleep, wanted, left));
}

EXPORT ssize_t write(int descriptor, const void* data, size_t size) {
  count(&Counts::writes);
  return syscall(SYS_write, descriptor, data, size);
}
