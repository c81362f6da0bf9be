#pragma once

#include <optional>

#include "base/stopwatch.h"
#include "flush/pacer.h"
#include "opencl/command_buffer.h"
#include "runtime/backend.h"
#include "runtime/executable.h"
#include "runtime/trace_log.h"

namespace clpace {

// A pacer that starts from what the flush store knows. `key` is a digest of the launches and the
// device, for naming files in the cache folder.
struct Pace {
  Pace(Backend& backend, std::string own_key, int kernels, Schedule first = {});

  std::string key;
  Pacer pacer;
};

// Feeds an executable's launches to the device as its Pacer orders, and tells it how long each part
// took.
class Dispatcher {
 public:
  // With a pace and a queue of its own.
  Dispatcher(Backend& backend, Executable& executable, const std::string& key);
  // For an executable that shares its stock. Its launches are never recorded, as their memory
  // moves.
  Dispatcher(Backend& backend, Executable& executable, std::shared_ptr<Pace> pace,
             std::shared_ptr<const cl::Queue> queue);

  // One inference. Even when it throws, the driver has let go of the caller's arrays.
  void run(const void* const* inputs, void* const* outputs);

  // Starts or, given nothing, stops a log. The pacer learns nothing from logged runs.
  void swap_trace_log(std::optional<TraceLog>& other);

  // Adds "schedule" and "costs".
  void report(Json& report) const;

 private:
  struct Order {
    const Schedule& schedule;
    int events = 0;      // How many of the first kernels get one.
    bool steps = false;  // Wait for the upload and for each batch.
  };

  int kernels() const { return static_cast<int>(launches_.size()); }
  void run_for_log(TraceLog& log, const void* const* inputs, void* const* outputs);
  void execute(const cl::Queue& queue, const Order& order, const void* const* inputs,
               void* const* outputs);
  void download(const cl::Queue& queue, Stopwatch& watch, void* const* outputs);
  std::vector<KernelStamps> read_timestamps(const cl::Queue& queue) const;
  void record_if_tuned();
  void replay(const cl::CommandBuffer& recording, const void* const* inputs, void* const* outputs);

  Backend& backend_;
  Memory& memory_;
  const std::vector<cl::Launch>& launches_;
  std::shared_ptr<Pace> pace_;
  std::shared_ptr<const cl::Queue> shared_queue_;
  Pacer& pacer_ = pace_->pacer;
  const cl::Queue& queue_ = *shared_queue_;
  std::string replay_signature_;
  std::unique_ptr<cl::CommandBuffer> recording_;
  std::optional<cl::Queue> profiling_queue_;
  std::vector<cl::Event> events_;
  RunTrace trace_;
  double trace_start_us_ = 0;
  std::optional<TraceLog> trace_log_;
};

}  // namespace clpace
