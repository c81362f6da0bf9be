// An OpenCL library that passes calls on to the weak device, fails the one that it is told to, and
// counts the objects alive. Tests name it in CLPACE_OPENCL_LIBRARY. It is not a layer, because a
// layer cannot lack a symbol.
#include <atomic>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "opencl/api.h"
#include "weak_device.h"

extern "C" {
// Tests reach this through ctypes. The call that brings `countdown` to zero fails: with a
// status or, if `throws` is set, with an exception.
__attribute__((visibility("default"))) struct Faults {
  std::atomic<int64_t> countdown, live_objects, throws;
} faults;
}

namespace {

using namespace clpace::cl;

constexpr int32_t kOutOfResources = -5;

struct ForeignException {};

bool starts(std::string_view name, std::string_view prefix) { return name.rfind(prefix, 0) == 0; }

template <typename... Arguments>
auto last_of(Arguments... arguments) {
  return std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
}

template <const char* kName, typename Function>
struct Forward;

template <const char* kName, typename Result, typename... Arguments>
struct Forward<kName, Result(Arguments...)> {
  static Result call(Arguments... arguments) {
    using Last = decltype(last_of(arguments...));
    // Letting go of things has to work, or nothing could be said about leaks.
    const bool releases = starts(kName, "clRelease");
    if (!releases && !starts(kName, "clFinish") && --faults.countdown == 0) {
      // NOLINTNEXTLINE(bugprone-std-exception-baseclass): that is the point
      if (faults.throws != 0 && !starts(kName, "clEnqueueUnmap")) throw ForeignException();
      if constexpr (std::is_same_v<Last, int32_t*>) *last_of(arguments...) = kOutOfResources;
      if constexpr (std::is_pointer_v<Result>) {
        return nullptr;
      } else {
        return kOutOfResources;
      }
    }
    static const auto next = reinterpret_cast<Result (*)(Arguments...)>(weak_function(kName));
    const Result result = next(arguments...);
    if constexpr (std::is_same_v<Last, cl_event*>) {
      faults.live_objects += result == 0 && last_of(arguments...) != nullptr;
    }
    faults.live_objects += (starts(kName, "clCreate") && result) - releases;
    return result;
  }
};

}  // namespace

// An indirect function exports the template's instance under the plain name.
// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations
#define EXPORT(name, result, parameters)                   \
  constexpr char name##_name[] = #name;                    \
  extern "C" decltype(Api::name) name##_resolver() {       \
    if (weak_function(#name) == nullptr) return nullptr;   \
    return &Forward<name##_name, result parameters>::call; \
  }                                                        \
  extern "C"                                               \
      __attribute__((visibility("default"), ifunc(#name "_resolver"))) result name parameters;
// NOLINTEND(bugprone-macro-parentheses)
CLPACE_CL_FUNCTIONS(EXPORT)
CLPACE_CL_OPTIONAL_FUNCTIONS(EXPORT)
