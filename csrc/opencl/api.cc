#include "opencl/api.h"

#include "base/error.h"

namespace clpace::cl {
namespace {

const char* meaning_of(int32_t status) {
  switch (status) {
    case -2:
      return "the device is not available";
    case -4:
      return "the device is out of memory";
    case -5:
      return "the device is out of resources";
    case -6:
      return "the host is out of memory";
    case -11:
      return "the program did not build";
    case -14:
      return "an earlier command failed";
    case -54:
      return "the work group is too large";
    case -61:
      return "the buffer is too large";
    default:
      return "the driver refused";
  }
}

}  // namespace

void throw_status(int32_t status, const char* call) {
  fail(call, " failed with OpenCL error ", status, ": ", meaning_of(status));
}

}  // namespace clpace::cl
