#include "flush/kernel_profile.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "flush/statistics.h"

namespace clpace {
namespace {

constexpr double kLeastDoubtUs = 2;  // About what a profiling event costs.

template <typename Time>
std::vector<double> typical_times(const std::vector<RunTrace>& traces, Time time_of) {
  std::vector<double> times(traces.front().batches.back().end);
  std::vector<double> samples;
  for (size_t kernel = 0; kernel < times.size(); ++kernel) {
    samples.clear();
    for (const RunTrace& trace : traces) samples.push_back(time_of(trace, kernel));
    // The least, since a disturbance only ever adds time. The estimator restores the level.
    times[kernel] = quantile(samples, 0);
  }
  return times;
}

// When the flush of this batch returned, on the device's clock.
double flushed_at(const RunTrace& trace, const BatchTrace& batch) {
  return trace.stamps[batch.end - 1].queued + batch.flush_us;
}

// The device's idle times before kernels.
struct Gaps {
  std::vector<double> within_batches;
  std::vector<double> between_batches;
  int queued_up = 0;

  void add(const RunTrace& trace, double start_delay_us) {
    const std::vector<KernelStamps>& stamps = trace.stamps;
    int begin = 0;
    for (const BatchTrace& batch : trace.batches) {
      for (int kernel = std::max(begin, 1); kernel < batch.end; ++kernel) {
        const double gap = std::max(0.0, stamps[kernel].start - stamps[kernel - 1].end);
        (kernel == begin ? between_batches : within_batches).push_back(gap);
      }
      if (begin > 0 && &batch != &trace.batches.back() &&
          flushed_at(trace, batch) + start_delay_us < stamps[begin - 1].end) {
        ++queued_up;
      }
      begin = batch.end;
    }
  }
};

// NVIDIA stamps a kernel that waits for an event as queued only once it is released. Such stamps
// span more time than the host took to enqueue.
bool is_queued_late(const RunTrace& trace) {
  constexpr double kSlack = 1.2;
  const BatchTrace& first = trace.batches.front();
  return trace.stamps[first.end - 1].queued - trace.stamps[0].queued > kSlack * first.enqueue_us;
}

// Whether the first kernel waited for its flush. A host that outruns the driver leaves that open.
std::optional<bool> saw_deferral(const std::vector<RunTrace>& traces) {
  double quickest_start_us = std::numeric_limits<double>::infinity();
  double longest_batch_us = 0;
  for (const RunTrace& trace : traces) {
    const KernelStamps& first = trace.stamps.front();
    const KernelStamps& last = trace.stamps[trace.batches.front().end - 1];
    if (first.start < last.queued) return false;
    quickest_start_us =
        std::min(quickest_start_us, first.start - flushed_at(trace, trace.batches.front()));
    longest_batch_us = std::max(longest_batch_us, last.queued - first.queued);
  }
  if (longest_batch_us > 3 * std::abs(quickest_start_us)) return true;
  return std::nullopt;
}

}  // namespace

bool has_usable_stamps(const RunTrace& trace) {
  const std::vector<KernelStamps>& stamps = trace.stamps;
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

KernelProfile profile_from_events(const std::vector<RunTrace>& traces) {
  KernelProfile profile;
  std::vector<double> delays;
  delays.reserve(traces.size());
  for (const RunTrace& trace : traces) {
    const double delay = trace.stamps.front().start - flushed_at(trace, trace.batches.front());
    delays.push_back(std::clamp(delay, 0.0, trace.total_us()));
  }
  profile.start_delay_us = median(delays);
  profile.defers = saw_deferral(traces);

  Gaps gaps;
  for (const RunTrace& trace : traces) gaps.add(trace, profile.start_delay_us);
  const double gap = quantile(gaps.within_batches, 0.25);
  profile.batch_gap_us = std::max(0.0, quantile(gaps.between_batches, 0.05) - gap);
  profile.batches_queued_up = gaps.queued_up >= 2;
  profile.kernel_us = typical_times(traces, [gap](const RunTrace& trace, size_t kernel) {
    return trace.stamps[kernel].end - trace.stamps[kernel].start + gap;
  });
  profile.kernel_doubt_us = gap + kLeastDoubtUs;
  if (std::none_of(traces.begin(), traces.end(), is_queued_late)) return profile;

  KernelProfile kernels_alone;
  kernels_alone.kernel_us = std::move(profile.kernel_us);
  kernels_alone.kernel_doubt_us = profile.kernel_doubt_us;
  kernels_alone.queued_late = true;
  return kernels_alone;
}

KernelProfile profile_from_host_clock(const std::vector<RunTrace>& traces) {
  KernelProfile profile;
  profile.kernel_us = typical_times(
      traces, [](const RunTrace& trace, size_t kernel) { return trace.batches[kernel].flush_us; });
  // Every wait includes a round trip to the device, which is most of the shortest one.
  const double round_trip = *std::min_element(profile.kernel_us.begin(), profile.kernel_us.end());
  for (double& time : profile.kernel_us) time -= 0.9 * round_trip;
  profile.kernel_doubt_us = round_trip / 4 + kLeastDoubtUs;
  profile.start_delay_us = round_trip / 2;
  return profile;
}

}  // namespace clpace
