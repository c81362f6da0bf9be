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

// The first OpenCL library that the program uses. A second one is left alone.
std::atomic<const Driver*> bound = nullptr;

void bind(void* scope) {
  void* launch = real_dlsym()(scope, "clEnqueueNDRangeKernel");
  Dl_info library;
  if (launch == nullptr || is_ours(launch) || dladdr(launch, &library) == 0) return;
  // The functions must stay where they are, even if the program closes the library.
  scope = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (scope == nullptr) return;
  auto driver = std::make_unique<Driver>();
#define CLPACE_BIND(name, ...) \
  driver->name = reinterpret_cast<decltype(driver->name)>(real_dlsym()(scope, #name));
  CLPACE_LAYER_FUNCTIONS(CLPACE_BIND)
  CLPACE_BIND(clGetEventInfo, )
#undef CLPACE_BIND
  const Driver* none = nullptr;
  if (bound.compare_exchange_strong(none, driver.get())) std::ignore = driver.release();
}

// A plug-in, such as a Python module, keeps its libraries out of the global scope.
const Driver* driver_of(void* caller) {
  if (bound == nullptr) bind(RTLD_NEXT);
  Dl_info module;
  if (bound == nullptr && dladdr(caller, &module) != 0) {
    if (void* scope = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) bind(scope);
  }
  return bound;
}

template <Role kRole, auto kNext, typename... Arguments>
auto preloaded(void* caller, Arguments... arguments) {
  const Driver* driver = driver_of(caller);
  using Result = decltype((driver->*kNext)(arguments...));
  if (driver == nullptr || driver->*kNext == nullptr) {
    constexpr int32_t kInvalidOperation = -59;
    if constexpr (std::is_pointer_v<Result>) {
      return Result();
    } else {
      return kInvalidOperation;
    }
  }
  if (is_loaders_layer()) return (driver->*kNext)(arguments...);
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
    return preloaded<Role::role, &Driver::name>(__builtin_return_address(0),           \
                                                CLPACE_EACH_##count(CLPACE_ARGUMENT, name)); \
  }
// clang-format on
CLPACE_LAYER_FUNCTIONS(CLPACE_EXPORT)

#ifdef __GLIBC__
namespace {

// Ours in place of the library's function, or null if the layer does not stand in front of it.
[[gnu::noinline]] void* replacement(void* library, const char* function) {
  const auto is_bound = [&](auto entry) {
    if (bound == nullptr) bind(library);
    void* asked = real_dlsym()(library, function);
    return asked != nullptr && bound != nullptr &&
           asked == reinterpret_cast<void*>(bound.load()->*entry);
  };
#define CLPACE_REPLACE(name, ...)                                   \
  if (std::strcmp(function, #name) == 0 && is_bound(&Driver::name)) \
    return reinterpret_cast<void*>(name);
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
