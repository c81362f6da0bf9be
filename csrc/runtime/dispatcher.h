#pragma once

#include <optional>

#include "base/stopwatch.h"
#include "flush/pacer.h"
#include "opencl/command_buffer.h"
#include "runtime/backend.h"
#include "runtime/executable.h"
#include "runtime/trace_log.h"

namespace clpace {

// Feeds an executable's launches to the device as its Pacer orders, and tells it how long each part
// took.
class Dispatcher {
 public:
  // `key` is a digest of the launches and the device, for naming files in the cache folder.
  Dispatcher(Backend& backend, Executable& executable, const std::string& key);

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
  std::string key_;
  Pacer pacer_;
  cl::Queue queue_;
  std::string replay_signature_;
  std::unique_ptr<cl::CommandBuffer> recording_;
  std::optional<cl::Queue> profiling_queue_;
  std::vector<cl::Event> events_;
  RunTrace trace_;
  double trace_start_us_ = 0;
  std::optional<TraceLog> trace_log_;
};

}  // namespace clpace
