#include "runtime/trace_log.h"

#include "base/error.h"

namespace clpace {

TraceLog::TraceLog(const std::string& detail) {
  if (detail == "events") {
    timing_ = KernelTiming::kEvents;
  } else if (detail == "steps") {
    timing_ = KernelTiming::kHostClock;
  } else if (detail != "host") {
    fail("the detail must be host, events or steps, not \"", detail, '"');
  }
}

RunOrder TraceLog::order(const Schedule& usual, int kernels) const {
  return {timing_ == KernelTiming::kHostClock ? periodic_schedule(kernels, 1) : usual, timing_};
}

}  // namespace clpace
