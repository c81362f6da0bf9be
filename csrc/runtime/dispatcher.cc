#include "runtime/dispatcher.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "flush/documents.h"

namespace clpace {

Pace::Pace(Backend& backend, std::string own_key, int kernels, Schedule first)
    : key(std::move(own_key)), pacer(backend.options().flush, kernels, std::move(first)) {
  backend.flush_store().prime(pacer, key);
}

Dispatcher::Dispatcher(Backend& backend, Executable& executable, const std::string& key)
    : Dispatcher(
          backend, executable,
          std::make_shared<Pace>(backend, key, static_cast<int>(executable.launches().size())),
          std::make_shared<cl::Queue>(backend.context())) {
  // A recording would keep the buffers of one run.
  if (memory_.can_borrow()) return;
  replay_signature_ = "replay " + key;
  record_if_tuned();
}

Dispatcher::Dispatcher(Backend& backend, Executable& executable, std::shared_ptr<Pace> pace,
                       std::shared_ptr<const cl::Queue> queue)
    : backend_(backend),
      memory_(executable.memory()),
      launches_(executable.launches()),
      pace_(std::move(pace)),
      shared_queue_(std::move(queue)) {
  trace_.batches.reserve(launches_.size());
}

// A profiling queue is slower even without events, so it exists only while it is needed. Each run
// ends with its queue empty, which makes the switch safe.
void Dispatcher::run(const void* const* inputs, void* const* outputs) {
  if (trace_log_) return run_for_log(*trace_log_, inputs, outputs);
  profiling_queue_.reset();
  if (recording_) return replay(*recording_, inputs, outputs);
  execute(queue_, {pacer_.next(), pacer_.asks_if_driver_defers() ? 1 : 0}, inputs, outputs);
  events_.clear();
  if (pacer_.record(trace_)) backend_.flush_store().keep(pacer_, pace_->key);
}

void Dispatcher::swap_trace_log(std::optional<TraceLog>& other) { trace_log_.swap(other); }

void Dispatcher::run_for_log(TraceLog& log, const void* const* inputs, void* const* outputs) {
  const Schedule usual = recording_ ? Schedule() : pacer_.schedule();
  std::vector<KernelStamps> stamps;
  if (log.timing() != KernelTiming::kEvents) profiling_queue_.reset();
  if (log.timing() == KernelTiming::kEvents) {
    const cl::Queue& queue = profiling_queue_
                                 ? *profiling_queue_
                                 : profiling_queue_.emplace(backend_.context(), /*profiling=*/true);
    execute(queue, {usual, kernels()}, inputs, outputs);
    stamps = read_timestamps(queue);
  } else if (log.timing() == KernelTiming::kHostClock) {
    execute(queue_, {periodic_schedule(kernels(), 1), kernels(), /*steps=*/true}, inputs, outputs);
  } else if (recording_) {
    replay(*recording_, inputs, outputs);
  } else {
    execute(queue_, {usual}, inputs, outputs);
  }
  events_.clear();
  log.add({trace_start_us_, trace_, std::move(stamps)});
}

void Dispatcher::execute(const cl::Queue& queue, const Order& order, const void* const* inputs,
                         void* const* outputs) try {
  Stopwatch watch;
  trace_start_us_ = watch.lap_start_us();
  memory_.upload(queue, inputs);
  if (order.steps) queue.drain();
  trace_.upload_us = watch.lap_us();

  trace_.batches.clear();
  int kernel = 0;
  for (size_t batch = 0; batch <= order.schedule.size(); ++batch) {
    const bool last = batch == order.schedule.size();
    for (const int end = last ? kernels() : order.schedule[batch]; kernel < end; ++kernel) {
      if (kernel < order.events) {
        events_.push_back(queue.enqueue_with_event(launches_[kernel]));
      } else {
        queue.enqueue(launches_[kernel]);
      }
    }
    const double enqueue_us = watch.lap_us();
    if (order.steps) {
      queue.wait(events_.back());
    } else if (!last) {
      queue.flush();
    }
    trace_.batches.push_back({kernel, enqueue_us, watch.lap_us()});
  }
  trace_.began_unflushed =
      order.schedule.empty() && !events_.empty() && queue.has_begun(events_.front());
  download(queue, watch, outputs);
} catch (...) {
  queue.drain();
  events_.clear();
  throw;
}

void Dispatcher::download(const cl::Queue& queue, Stopwatch& watch, void* const* outputs) {
  memory_.download(queue, outputs);
  trace_.wait_us = watch.lap_us();
  memory_.deliver(outputs);
  trace_.copy_us = watch.lap_us();
}

std::vector<KernelStamps> Dispatcher::read_timestamps(const cl::Queue& queue) const {
  // Nanoseconds since 1970 are too many digits for a double.
  const uint64_t origin = queue.timestamp(events_.front(), cl::kProfilingStart);
  std::vector<KernelStamps> stamps;
  for (const cl::Event& event : events_) {
    const auto time_us = [&](uint32_t which) {
      return static_cast<int64_t>(queue.timestamp(event, which) - origin) / 1e3;
    };
    stamps.push_back(
        {time_us(cl::kProfilingQueued), time_us(cl::kProfilingStart), time_us(cl::kProfilingEnd)});
  }
  return stamps;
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
                        void* const* outputs) try {
  Stopwatch watch;
  trace_start_us_ = watch.lap_start_us();
  memory_.upload(queue_, inputs);
  trace_.upload_us = watch.lap_us();
  for (size_t i = recording.enqueue(); i < launches_.size(); ++i) queue_.enqueue(launches_[i]);
  trace_.batches.assign({{kernels(), watch.lap_us()}});
  download(queue_, watch, outputs);
} catch (...) {
  queue_.drain();
  throw;
}

void Dispatcher::report(Json& report) const {
  // What a report calls settled outlives the process.
  backend_.flush_store().wait_for_files();
  report["schedule"] = recording_ ? schedule_report(Pacer({FlushPolicy::Kind::kNever}, kernels()))
                                  : schedule_report(pacer_);
  report["replays"] = recording_ != nullptr;
  if (backend_.device().command_buffers && !replay_signature_.empty())
    report["replay_signature"] = replay_signature_;
  report["costs"] = costs_report(pacer_);
}

}  // namespace clpace
