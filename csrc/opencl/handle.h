#pragma once

#include <memory>
#include <type_traits>

#include "opencl/api.h"
#include "opencl/process.h"

namespace clpace::cl {

template <typename Object>
struct Release {
  int32_t (*release)(Object) = nullptr;
  void operator()(Object object) const {
    if (!is_forked) release(object);
  }
};

// Owns one reference to an OpenCL object.
template <typename Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Release<Object>>;

using Buffer = Handle<cl_mem>;
using Event = Handle<cl_event>;

// Calls a clCreate* function, whose last parameter is the status, and owns what it makes.
template <typename Object, typename Create, typename... Arguments>
Handle<Object> create(const char* call, Create make, int32_t (*release)(Object),
                      Arguments... arguments) {
  int32_t status = 0;
  Object object = make(arguments..., &status);
  check(status, call);
  return Handle<Object>(object, {release});
}

}  // namespace clpace::cl
