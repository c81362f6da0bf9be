#include "runtime/trace_log.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "flush/kernel_profile.h"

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

Json TraceLog::to_json() const {
  Json list = Json::array();
  for (const auto& [start_us, trace] : runs_) {
    Json batches = Json::array();
    for (const auto& [end, enqueue_us, flush_us] : trace.batches) {
      batches.push_back({end, enqueue_us, flush_us});
    }
    Json stamps = Json::array();
    if (has_usable_stamps(trace)) {
      for (const auto& [queued, start, end] : trace.stamps) {
        stamps.push_back(std::vector<double>{queued, start, end});
      }
    }
    list.push_back(Json::object({{"start_us", start_us},
                                 {"upload_us", trace.upload_us},
                                 {"batches", std::move(batches)},
                                 {"download_us", trace.pause_us + trace.download_us},
                                 {"stamps", std::move(stamps)}}));
  }
  return list;
}

}  // namespace clpace
