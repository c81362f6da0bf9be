// Compares our declaration of OpenCL with Khronos' headers, at compile time.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_ext.h>
#include <CL/cl_icd.h>

#include <type_traits>

#include "layer/functions.h"
#include "opencl/api.h"
#include "opencl/dispatch_slots.h"

namespace {

namespace ours = clpace::cl;

template <typename A, typename B>
constexpr bool kPassedAlike = std::is_pointer_v<A> ? std::is_pointer_v<B> : std::is_same_v<A, B>;

template <>
constexpr bool kPassedAlike<clpace::layer::Blocking, cl_bool> = true;

template <typename R, typename... A, typename S, typename... B>
constexpr bool called_alike(R (*)(A...), S (*)(B...)) {
  return kPassedAlike<R, S> && (kPassedAlike<A, B> && ...);
}

#define SAME_CONSTANT(name, value, khronos_name) static_assert(ours::name == (khronos_name));
CLPACE_CL_CONSTANTS(SAME_CONSTANT)

#define SAME_FUNCTION(name, result, parameters)                                                \
  static_assert(called_alike(decltype(ours::Api::name){}, decltype(cl_icd_dispatch::name){})); \
  static_assert(ours::dispatch_slot(#name) * sizeof(void*) == offsetof(cl_icd_dispatch, name));
CLPACE_CL_FUNCTIONS(SAME_FUNCTION)
CLPACE_CL_OPTIONAL_FUNCTIONS(SAME_FUNCTION)

#define SAME_HOOK(name, slot, ...)                                                               \
  static_assert(                                                                                 \
      called_alike(decltype(clpace::layer::Driver::name){}, decltype(cl_icd_dispatch::name){})); \
  static_assert((slot) * sizeof(void*) == offsetof(cl_icd_dispatch, name));
CLPACE_LAYER_FUNCTIONS(SAME_HOOK)

static_assert(sizeof(ours::cl_image_format) == sizeof(cl_image_format));
static_assert(offsetof(ours::cl_image_format, type) ==
              offsetof(cl_image_format, image_channel_data_type));
static_assert(sizeof(ours::cl_image_desc) == sizeof(cl_image_desc));
static_assert(offsetof(ours::cl_image_desc, width) == offsetof(cl_image_desc, image_width));
static_assert(offsetof(ours::cl_image_desc, buffer) == offsetof(cl_image_desc, buffer));

}  // namespace
