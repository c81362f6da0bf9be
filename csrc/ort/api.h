#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "base/caught.h"
#include "ort/abi.h"

namespace clpace::ort {

// The functions of the ONNX Runtime that loaded this library.
struct Api {
  using Factory = abi::Factory;
  using FusionOptions = abi::FusionOptions;

#define CLPACE_DECLARE(slot, name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
  CLPACE_ORT_API(CLPACE_DECLARE)
  CLPACE_ORT_PROVIDER_API(CLPACE_DECLARE)
  CLPACE_ORT_EDITOR_API(CLPACE_DECLARE)

  // Before 1.27, a fused node lacks the inputs that only the branches of an If read.
  bool loses_inputs_of_branches = false;
};

struct ProfilingApi {
  CLPACE_ORT_PROFILING_API(CLPACE_DECLARE)
#undef CLPACE_DECLARE
};

// Returns the status that tells a runtime it is too old, or null.
OrtStatus* load_api(const abi::ApiBase& base);
const Api& api();
// Only a runtime that has asked for a profiler has these.
ProfilingApi load_profiling_api();

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

// Throws Error with the message of a status that is not null.
void check(OrtStatus* status);

// Calls a function that gives its result through a second parameter.
template <typename Handle, typename Result>
Result get(OrtStatus* (*function)(const Handle*, Result*), const Handle* handle) {
  Result result{};
  check(function(handle, &result));
  return result;
}

// Calls a function that counts items, then one that lists them.
template <typename Handle, typename Item>
std::vector<Item> list(OrtStatus* (*count)(const Handle*, size_t*),
                       OrtStatus* (*fill)(const Handle*, Item*, size_t), const Handle* handle) {
  std::vector<Item> items(get(count, handle));
  if (!items.empty()) check(fill(handle, items.data(), items.size()));
  return items;
}

// Marks a thread that ONNX Runtime has called into, for which the session's objects stay alive.
class Callback {
 public:
  Callback() { ++depth(); }
  ~Callback() { --depth(); }
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;

  static bool is_running() { return depth() > 0; }

 private:
  static int& depth() {
    thread_local int depth = 0;
    return depth;
  }
};

// Runs the body of a callback, and turns an exception into a status. The code is not ORT_EP_FAIL,
// which ONNX Runtime's Python package answers by moving the session to the CPU.
template <typename Body>
OrtStatus* guarded(Body&& body) noexcept {
  const Callback callback;
  try {
    body();
    return nullptr;
  } catch (...) {
    return api().CreateStatus(abi::kFail, caught_message());
  }
}

}  // namespace clpace::ort
