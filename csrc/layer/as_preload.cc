// OpenCL's own function names, for LD_PRELOAD where the loader has no layers or there is no loader.
#include <dlfcn.h>

#include <cstring>
#include <tuple>

#include "layer/hooks.h"

namespace clpace::layer {
namespace {

using Lookup = void* (*)(void*, const char*) noexcept;

// glibc's, since ours hides it.
Lookup real_dlsym() {
#ifdef __GLIBC__
  static const auto real = [] {
    void* found = nullptr;
    for (const char* version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.4", "GLIBC_2.2.5"}) {
      if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", version);
    }
    return reinterpret_cast<Lookup>(found);
  }();
  return real;
#else
  return dlsym;
#endif
}

bool is_ours(void* function) {
  Dl_info theirs;
  Dl_info ours;
  return dladdr(function, &theirs) != 0 && dladdr(reinterpret_cast<void*>(&is_ours), &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

// An OpenCL library that the program uses. The list only grows, so it needs no lock.
struct Library {
  Driver driver;
  const Library* earlier = nullptr;
};
std::atomic<const Library*> libraries = nullptr;

// The functions of the OpenCL library that a lookup in `scope` finds, or null.
const Driver* driver_in(void* scope) {
  void* launch = real_dlsym()(scope, "clEnqueueNDRangeKernel");
  for (const Library* known = libraries; known != nullptr; known = known->earlier) {
    if (launch == reinterpret_cast<void*>(known->driver.clEnqueueNDRangeKernel)) {
      return &known->driver;
    }
  }
  Dl_info file;
  if (launch == nullptr || is_ours(launch) || dladdr(launch, &file) == 0) return nullptr;
  // The functions must stay where they are, even if the program closes the library.
  scope = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (scope == nullptr) return nullptr;
  auto* library = new Library{{}, libraries};
  Driver& driver = library->driver;
#define CLPACE_BIND(name, ...) \
  driver.name = reinterpret_cast<decltype(driver.name)>(real_dlsym()(scope, #name));
  CLPACE_LAYER_FUNCTIONS(CLPACE_BIND)
  CLPACE_BIND(clGetEventInfo, )
#undef CLPACE_BIND
  while (!libraries.compare_exchange_weak(library->earlier, library)) {
  }
  return &driver;
}

// What the caller would have been linked to. A plug-in, such as a Python module, keeps its
// libraries out of the global scope.
const Driver* look_up_driver(void* caller) {
  if (const Driver* global = driver_in(RTLD_NEXT)) return global;
  Dl_info module;
  void* scope =
      dladdr(caller, &module) != 0 ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (const Driver* own = scope != nullptr ? driver_in(scope) : nullptr) return own;
  // A tail call hides its maker.
  const Library* latest = libraries;
  return latest != nullptr ? &latest->driver : nullptr;
}

const Driver* driver_of(void* caller) {
  thread_local std::array<std::pair<void*, const Driver*>, 32> callers = {};
  thread_local size_t misses = 0;
  for (const auto& [known, driver] : callers) {
    if (known == caller && driver != nullptr) return driver;
  }
  return (callers[misses++ % callers.size()] = {caller, look_up_driver(caller)}).second;
}

template <Role kRole, auto kNext, typename... Arguments>
auto preloaded(const Driver* driver, Arguments... arguments) {
  using Result = decltype((driver->*kNext)(arguments...));
  if (driver == nullptr || driver->*kNext == nullptr) {
    constexpr int32_t kInvalidOperation = -59;
    if constexpr (std::is_pointer_v<Result>) {
      return Result();
    } else {
      return kInvalidOperation;
    }
  }
  const SeenCall call;
  return hook<kRole>(*driver, driver->*kNext, arguments...);
}

template <typename Function>
struct Signature;
template <typename R, typename... Arguments>
struct Signature<R (*)(Arguments...)> {
  using Result = R;
  template <size_t kIndex>
  using Argument = std::tuple_element_t<kIndex, std::tuple<Arguments...>>;
};

}  // namespace

// clang-format off
#define CLPACE_EACH_1(F, name) F(name, 0)
#define CLPACE_EACH_2(F, name) CLPACE_EACH_1(F, name), F(name, 1)
#define CLPACE_EACH_3(F, name) CLPACE_EACH_2(F, name), F(name, 2)
#define CLPACE_EACH_4(F, name) CLPACE_EACH_3(F, name), F(name, 3)
#define CLPACE_EACH_5(F, name) CLPACE_EACH_4(F, name), F(name, 4)
#define CLPACE_EACH_6(F, name) CLPACE_EACH_5(F, name), F(name, 5)
#define CLPACE_EACH_7(F, name) CLPACE_EACH_6(F, name), F(name, 6)
#define CLPACE_EACH_8(F, name) CLPACE_EACH_7(F, name), F(name, 7)
#define CLPACE_EACH_9(F, name) CLPACE_EACH_8(F, name), F(name, 8)
#define CLPACE_EACH_10(F, name) CLPACE_EACH_9(F, name), F(name, 9)
#define CLPACE_EACH_11(F, name) CLPACE_EACH_10(F, name), F(name, 10)
#define CLPACE_EACH_12(F, name) CLPACE_EACH_11(F, name), F(name, 11)
#define CLPACE_EACH_13(F, name) CLPACE_EACH_12(F, name), F(name, 12)
#define CLPACE_EACH_14(F, name) CLPACE_EACH_13(F, name), F(name, 13)
#define CLPACE_PARAMETER(name, index) Signature<decltype(Driver::name)>::Argument<index> a##index
#define CLPACE_ARGUMENT(name, index) a##index
#define CLPACE_EXPORT(name, slot, role, count, ...)                                    \
  extern "C" __attribute__((visibility("default"))) Signature<decltype(Driver::name)>::Result \
  name(CLPACE_EACH_##count(CLPACE_PARAMETER, name)) {                                  \
    return preloaded<Role::role, &Driver::name>(driver_of(__builtin_return_address(0)), \
                                                CLPACE_EACH_##count(CLPACE_ARGUMENT, name)); \
  }
// clang-format on
CLPACE_LAYER_FUNCTIONS(CLPACE_EXPORT)

#ifdef __GLIBC__
namespace {

// The first library whose functions the program looks up. Those of a second are left alone.
std::atomic<const Driver*> opened = nullptr;

template <Role kRole, auto kNext, typename Result, typename... Arguments>
void* stand_in(void* library, const char* name, Result (* /*type*/)(Arguments...)) {
  const Driver* first = opened;
  if (first == nullptr) opened.compare_exchange_strong(first, driver_in(library));
  first = opened;
  void* asked = real_dlsym()(library, name);
  if (first == nullptr || asked == nullptr || asked != reinterpret_cast<void*>(first->*kNext)) {
    return nullptr;
  }
  return reinterpret_cast<void*>(
      +[](Arguments... arguments) { return preloaded<kRole, kNext>(opened, arguments...); });
}

// Ours in place of the library's function, or null if the layer does not stand in front of it.
[[gnu::noinline]] void* replacement(void* library, const char* function) {
#define CLPACE_REPLACE(name, slot, role, ...) \
  if (std::strcmp(function, #name) == 0)      \
    return stand_in<Role::role, &Driver::name>(library, function, decltype(Driver::name)());
  CLPACE_LAYER_FUNCTIONS(CLPACE_REPLACE)
#undef CLPACE_REPLACE
  return nullptr;
}

}  // namespace

// Most engines open OpenCL at run time. The last call must be a tail call: the meaning of RTLD_NEXT
// and RTLD_DEFAULT depends on who called.
extern "C" __attribute__((visibility("default"))) void* dlsym(void* library,
                                                              const char* name) noexcept {
  if (library != RTLD_DEFAULT && library != RTLD_NEXT && name[0] == 'c' && name[1] == 'l') {
    if (void* ours = replacement(library, name)) return ours;
  }
  return real_dlsym()(library, name);
}
#endif

}  // namespace clpace::layer
