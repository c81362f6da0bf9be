#include "runtime/trace_log.h"

#include "base/error.h"

namespace clpace {
namespace {

// False for missing, constant, coarse, overlapping or impossibly fast or slow timestamps.
bool are_plausible(const std::vector<KernelStamps>& stamps, const RunTrace& trace) {
  if (static_cast<int>(stamps.size()) != trace.batches.back().end) return false;
  double busy = 0;
  size_t instant = 0;
  for (size_t i = 0; i < stamps.size(); ++i) {
    if (stamps[i].end < stamps[i].start) return false;
    if (i > 0 && stamps[i].start < stamps[i - 1].start) return false;
    busy += stamps[i].end - stamps[i].start;
    // Some drivers hand out a counter in place of a clock. No real kernel is this short.
    if (stamps[i].end - stamps[i].start < 0.05) ++instant;
  }
  // A clock that counts ticks, not nanoseconds, misses most of the time that the host saw pass.
  const double host_us = trace.enqueue_us() + trace.flush_us() - trace.batches.front().enqueue_us;
  if (stamps.back().end - stamps.front().queued < host_us / 2) return false;

  constexpr double kSlack = 1.1;
  const double span = stamps.back().end - stamps.front().start;
  return 4 * instant <= stamps.size() && busy <= kSlack * span && span <= kSlack * trace.total_us();
}

}  // namespace

TraceLog::TraceLog(const std::string& detail) {
  if (detail == "events") {
    timing_ = KernelTiming::kEvents;
  } else if (detail == "steps") {
    timing_ = KernelTiming::kHostClock;
  } else if (detail != "host") {
    fail("the detail must be host, events or steps, not \"", detail, '"');
  }
}

void TraceLog::add(Run run) {
  if (!are_plausible(run.stamps, run.trace)) run.stamps.clear();
  runs_.push_back(std::move(run));
}

}  // namespace clpace
