#include "runtime/dispatcher.h"

#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/stopwatch.h"

namespace clpace {
namespace {

constexpr const char* kCacheSubfolder = "flush";
constexpr uintmax_t kMaxCacheBytes = uintmax_t{8} << 20U;

}  // namespace

Dispatcher::Dispatcher(Backend& backend, Executable& executable, const std::string& key)
    : backend_(backend),
      memory_(executable.memory()),
      launches_(executable.launches()),
      cache_name_(cat(kCacheSubfolder, '/', key, '-', backend.options().flush.name(), ".json")),
      pacer_(backend.options().flush, kernels()),
      queue_(backend.context()),
      replay_signature_("replay " + key) {
  trace_.batches.reserve(launches_.size());
  restore_costs();
  record_if_tuned();
}

void Dispatcher::run(const void* const* inputs, void* const* outputs) {
  if (trace_log_) {
    TraceLog& log = *trace_log_;
    const RunOrder order = log.order(recording_ ? Schedule() : pacer_.schedule(), kernels());
    if (recording_ && order.timing == KernelTiming::kOff) {
      replay(*recording_, inputs, outputs);
    } else {
      carry_out(order, inputs, outputs);
    }
    log.add(trace_start_us_, trace_);
  } else if (recording_) {
    replay(*recording_, inputs, outputs);
  } else {
    carry_out(pacer_.order(), inputs, outputs);
    if (pacer_.record(trace_)) save_costs();
  }
}

void Dispatcher::carry_out(const RunOrder& order, const void* const* inputs, void* const* outputs) {
  const cl::Queue& queue = queue_for(order.timing);
  try {
    execute(order, queue, inputs, outputs);
  } catch (...) {
    queue.drain();
    events_.clear();
    throw;
  }
  trace_.stamps.clear();
  if (order.timing == KernelTiming::kEvents) read_timestamps(queue);
  events_.clear();
}

// A profiling queue is slower even without events, so it exists only while it is needed. Each run
// ends with its queue empty, which makes the switch safe.
const cl::Queue& Dispatcher::queue_for(KernelTiming timing) {
  if (timing != KernelTiming::kEvents) {
    profiling_queue_.reset();
    return queue_;
  }
  if (!profiling_queue_) profiling_queue_.emplace(backend_.context(), /*profiling=*/true);
  return *profiling_queue_;
}

void Dispatcher::execute(const RunOrder& order, const cl::Queue& queue, const void* const* inputs,
                         void* const* outputs) {
  Stopwatch watch;
  trace_start_us_ = watch.lap_start_us();
  memory_.upload(queue, inputs);
  if (trace_log_ && order.timing == KernelTiming::kHostClock) queue.drain();
  trace_.upload_us = watch.lap_us();

  trace_.batches.clear();
  int kernel = 0;
  for (size_t batch = 0; batch <= order.schedule.size(); ++batch) {
    const bool last = batch == order.schedule.size();
    for (const int end = last ? kernels() : order.schedule[batch]; kernel < end; ++kernel) {
      if (order.timing == KernelTiming::kOff) {
        queue.enqueue(launches_[kernel]);
      } else {
        events_.push_back(queue.enqueue_with_event(launches_[kernel]));
      }
    }
    const double enqueue_us = watch.lap_us();
    if (order.timing == KernelTiming::kHostClock) {
      queue.wait(events_.back());
    } else if (!last) {
      queue.flush();
    }
    trace_.batches.push_back({kernel, enqueue_us, watch.lap_us()});
  }

  if (order.pause_us > 0) std::this_thread::sleep_for(Microseconds(order.pause_us));
  trace_.pause_us = watch.lap_us();
  memory_.download(queue, outputs);
  const double wait_us = watch.lap_us();
  memory_.deliver(outputs);
  trace_.copy_us = watch.lap_us();
  trace_.download_us = wait_us + trace_.copy_us;
}

void Dispatcher::read_timestamps(const cl::Queue& queue) {
  // Nanoseconds since 1970 are too many digits for a double.
  const uint64_t origin = queue.timestamp(events_.front(), cl::kProfilingStart);
  for (const cl::Event& event : events_) {
    const auto time_us = [&](uint32_t which) {
      return static_cast<int64_t>(queue.timestamp(event, which) - origin) / 1e3;
    };
    trace_.stamps.push_back(
        {time_us(cl::kProfilingQueued), time_us(cl::kProfilingStart), time_us(cl::kProfilingEnd)});
  }
}

// The extension is young, so it is used only where tuning has shown it right and faster.
void Dispatcher::record_if_tuned() {
  const bool free_to_choose = backend_.options().flush.kind == FlushPolicy::Kind::kAdaptive;
  if (!free_to_choose || !backend_.tuning().has(replay_signature_)) return;
  try {
    recording_ = cl::CommandBuffer::record(backend_.context(), queue_, launches_);
  } catch (const Error& error) {
    backend_.log()(LogLevel::kInfo, "not replaying, because ", error.what());
  }
}

void Dispatcher::replay(const cl::CommandBuffer& recording, const void* const* inputs,
                        void* const* outputs) {
  try {
    Stopwatch watch;
    trace_start_us_ = watch.lap_start_us();
    memory_.upload(queue_, inputs);
    trace_.upload_us = watch.lap_us();
    for (size_t i = recording.enqueue(); i < launches_.size(); ++i) queue_.enqueue(launches_[i]);
    trace_.batches.assign({{kernels(), watch.lap_us()}});
    trace_.stamps.clear();
    memory_.download(queue_, outputs);
    memory_.deliver(outputs);
    trace_.download_us = watch.lap_us();
  } catch (...) {
    queue_.drain();
    throw;
  }
}

void Dispatcher::restore_costs() {
  const std::optional<std::string> saved = backend_.cache().read(cache_name_);
  if (!saved) return;
  try {
    pacer_.restore(parse_json(*saved));
  } catch (const Error& error) {
    backend_.log()(LogLevel::kInfo, "ignoring ", backend_.cache().path_of(cache_name_), ": ",
                   error.what());
  }
}

void Dispatcher::save_costs() const {
  backend_.log()(LogLevel::kInfo, "of ", kernels(), " kernels, flushing after ", pacer_.schedule());
  backend_.cache().write(cache_name_, pacer_.save().dump());
  backend_.cache().trim(kCacheSubfolder, kMaxCacheBytes);
}

void Dispatcher::report(Json& report) const {
  const Json schedule = recording_ ? Pacer(parse_flush_policy("never"), kernels()).schedule_report()
                                   : pacer_.schedule_report();
  report["schedule"] = schedule;
  report["replays"] = recording_ != nullptr;
  if (backend_.device().command_buffers) report["replay_signature"] = replay_signature_;
  report["costs"] = pacer_.costs_report();
}

}  // namespace clpace
