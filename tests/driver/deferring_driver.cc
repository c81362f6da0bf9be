// An OpenCL layer that makes a driver behave like a phone's: commands wait for a flush, and each
// step from enqueue to start takes time. The kernels really run. See docs/flush-measurements.md.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <thread>

#define EXPORTED __attribute__((visibility("default")))

// Tests and benchmarks reach these through ctypes, also while a model runs.
extern "C" {
EXPORTED struct Costs {
  double enqueue_us, flush_us, flush_per_kernel_us, submit_latency_us, batch_us;
  double background_flush_us;
} deferred_costs;
EXPORTED struct Counts {
  std::atomic<int64_t> launches, flushes, waits, kernel_events;
} deferred_counts;
EXPORTED struct Faults {
  int64_t zero_timestamps;
  int64_t failing_launch;  // By its number in `launches`.
} deferred_faults;
}

namespace {

using Clock = std::chrono::steady_clock;

const cl_icd_dispatch* real = nullptr;

Clock::duration microseconds(double count) {
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double, std::micro>(count));
}

void keep_host_busy(double time_us) {
  const Clock::time_point until = Clock::now() + microseconds(time_us);
  while (Clock::now() < until) {
  }
}

struct ReleaseEvent {
  void operator()(cl_event event) const { real->clReleaseEvent(event); }
};
using Event = std::unique_ptr<_cl_event, ReleaseEvent>;

struct Batch {
  Event gate;  // A user event that every command of the batch waits for.
  Event done;
  int kernels = 0;
  Clock::time_point arrival;
};

// Starts submitted batches one after another, from a thread of its own.
class Firmware {
 public:
  Firmware() { std::thread(&Firmware::serve, this).detach(); }

  void accept(Batch batch) {
    const std::lock_guard lock(mutex_);
    background_free_ =
        std::max(background_free_, Clock::now()) + microseconds(deferred_costs.background_flush_us);
    batch.arrival = background_free_ + microseconds(deferred_costs.submit_latency_us);
    batches_.push_back(std::move(batch));
    submitted_.notify_one();
  }

 private:
  Batch take() {
    std::unique_lock lock(mutex_);
    submitted_.wait(lock, [this] { return !batches_.empty(); });
    Batch batch = std::move(batches_.front());
    batches_.pop_front();
    return batch;
  }

  [[noreturn]] void serve() {
    prctl(PR_SET_TIMERSLACK, 1);  // By default a sleep may run 50 µs late.
    for (;;) {
      const Batch batch = take();
      std::this_thread::sleep_until(std::max(batch.arrival, Clock::now()) +
                                    microseconds(deferred_costs.batch_us));
      real->clSetUserEventStatus(batch.gate.get(), CL_COMPLETE);
      cl_event done = batch.done.get();
      real->clWaitForEvents(1, &done);
    }
  }

  std::mutex mutex_;
  std::condition_variable submitted_;
  std::deque<Batch> batches_;
  Clock::time_point background_free_;
};

// Each queue's commands since its last flush.
class Backlog {
 public:
  void hold(cl_command_queue queue, int kernels) {
    const std::lock_guard lock(mutex_);
    Batch& batch = open_[queue];
    batch.kernels += kernels;
    if (batch.gate) return;
    cl_context context = nullptr;
    real->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                                static_cast<void*>(&context), nullptr);
    cl_event gate = real->clCreateUserEvent(context, nullptr);
    batch.gate.reset(gate);
    real->clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr);
  }

  void submit(cl_command_queue queue) {
    const std::lock_guard lock(mutex_);
    auto entry = open_.extract(queue);
    if (!entry) return;
    Batch& batch = entry.mapped();
    keep_host_busy(deferred_costs.flush_us + deferred_costs.flush_per_kernel_us * batch.kernels);
    cl_event done = nullptr;
    real->clEnqueueMarkerWithWaitList(queue, 0, nullptr, &done);
    batch.done.reset(done);
    real->clFlush(queue);
    firmware_.accept(std::move(batch));
  }

 private:
  std::mutex mutex_;
  std::map<cl_command_queue, Batch> open_;
  Firmware firmware_;
};

// Never destroyed, because its thread outlives main().
Backlog& backlog() {
  static auto* instance = new Backlog;
  return *instance;
}

void prepare_to_wait(cl_command_queue queue) {
  ++deferred_counts.waits;
  backlog().submit(queue);
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset,
              const size_t* global, const size_t* local, cl_uint count, const cl_event* after,
              cl_event* event) {
  if (++deferred_counts.launches == deferred_faults.failing_launch) return CL_OUT_OF_RESOURCES;
  if (event != nullptr) ++deferred_counts.kernel_events;
  keep_host_busy(deferred_costs.enqueue_us);
  backlog().hold(queue, 1);
  return real->clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, count, after,
                                      event);
}

// Serves reads, writes and maps alike.
template <auto kEntry, typename... Rest>
auto transfer(cl_command_queue queue, cl_mem memory, cl_bool blocking, Rest... rest) {
  if (blocking == CL_FALSE) {
    backlog().hold(queue, 0);
  } else {
    prepare_to_wait(queue);
  }
  return (real->*kEntry)(queue, memory, blocking, rest...);
}

template <auto kEntry, typename Result, typename... Rest>
void hook_transfer(Result (*&entry)(cl_command_queue, cl_mem, cl_bool, Rest...)) {
  entry = transfer<kEntry, Rest...>;
}

template <auto... kEntries>
void hook_transfers(cl_icd_dispatch& table) {
  (hook_transfer<kEntries>(table.*kEntries), ...);
}

cl_int flush(cl_command_queue queue) {
  ++deferred_counts.flushes;
  backlog().submit(queue);
  return CL_SUCCESS;
}

cl_int finish(cl_command_queue queue) {
  prepare_to_wait(queue);
  return real->clFinish(queue);
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  ++deferred_counts.waits;
  for (cl_uint i = 0; i < count; ++i) {
    cl_command_queue queue = nullptr;
    real->clGetEventInfo(events[i], CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue),
                         static_cast<void*>(&queue), nullptr);
    backlog().submit(queue);
  }
  return real->clWaitForEvents(count, events);
}

cl_int release_queue(cl_command_queue queue) {
  backlog().submit(queue);
  return real->clReleaseCommandQueue(queue);
}

cl_int read_timestamp(cl_event event, cl_profiling_info name, size_t size, void* value,
                      size_t* written) {
  const cl_int status = real->clGetEventProfilingInfo(event, name, size, value, written);
  if (deferred_faults.zero_timestamps != 0 && value != nullptr) std::memset(value, 0, size);
  return status;
}

void read_costs_from_environment() {
  const char* text = std::getenv("CLPACE_TEST_DRIVER_US");
  std::istringstream fields(text == nullptr ? "" : text);
  Costs& costs = deferred_costs;
  for (double* cost : {&costs.enqueue_us, &costs.flush_us, &costs.flush_per_kernel_us,
                       &costs.submit_latency_us, &costs.batch_us, &costs.background_flush_us}) {
    (fields >> *cost).ignore(1);
  }
}

}  // namespace

EXPORTED cl_int clGetLayerInfo(cl_layer_info name, size_t size, void* value, size_t* written) {
  constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (written != nullptr) *written = sizeof kVersion;
  if (value == nullptr) return CL_SUCCESS;
  if (size < sizeof kVersion) return CL_INVALID_VALUE;
  *static_cast<cl_layer_api_version*>(value) = kVersion;
  return CL_SUCCESS;
}

EXPORTED cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* below, cl_uint* own_entries,
                            const cl_icd_dispatch** own_table) {
  if (real != nullptr) return CL_INVALID_OPERATION;  // One table cannot serve two loaders.
  real = below;
  read_costs_from_environment();

  static cl_icd_dispatch table;
  *own_entries = std::min<cl_uint>(entries, sizeof table / sizeof(void*));
  *own_table = &table;
  std::memcpy(&table, below, *own_entries * sizeof(void*));
  table.clEnqueueNDRangeKernel = launch;
  table.clFlush = flush;
  table.clFinish = finish;
  table.clWaitForEvents = wait_for_events;
  table.clReleaseCommandQueue = release_queue;
  table.clGetEventProfilingInfo = read_timestamp;
  using Table = cl_icd_dispatch;
  hook_transfers<&Table::clEnqueueReadBuffer, &Table::clEnqueueReadBufferRect,
                 &Table::clEnqueueReadImage, &Table::clEnqueueWriteBuffer,
                 &Table::clEnqueueWriteBufferRect, &Table::clEnqueueWriteImage,
                 &Table::clEnqueueMapBuffer, &Table::clEnqueueMapImage>(table);
  return CL_SUCCESS;
}
