#pragma once

#include <array>

#include "opencl/context.h"

namespace clpace::cl {

// A kernel with all its arguments bound, and its grid.
struct Launch {
  std::shared_ptr<KernelObject> kernel;
  std::array<size_t, 3> global;
  std::array<size_t, 3> local;
};

// Where some bytes start on the device.
struct Span {
  cl_mem buffer;
  size_t offset = 0;
};

// An in-order command queue.
class Queue {
 public:
  // On a device that profiling hangs, the queue has no timestamps even if asked.
  explicit Queue(const Context& context, bool profiling = false);
  // Qualcomm's queue that records launches, and can do nothing else.
  static Queue recordable(const Context& context);

  cl_command_queue get() const { return handle_.get(); }

  void enqueue(const Launch& launch) const { enqueue(launch, nullptr); }
  Event enqueue_with_event(const Launch& launch) const;
  void flush() const { check(api_->clFlush(get()), "clFlush"); }
  // `data` must stay as it is until a later blocking call returns.
  void write(cl_mem buffer, size_t offset, size_t bytes, const void* data) const;
  void read(cl_mem buffer, size_t offset, size_t bytes, void* data, bool blocking) const;
  void copy(Span from, Span to, size_t bytes) const;
  void finish() const { check(api_->clFinish(get()), "clFinish"); }
  void wait(const Event& event) const;
  // After a failure: waits until the driver no longer uses the caller's memory.
  void drain() const noexcept { api_->clFinish(get()); }

  // Whether the command is running or done, as far as the driver tells.
  bool has_begun(const Event& event) const;
  // A kProfiling* time of a finished command, in nanoseconds; 0 if the driver has none.
  uint64_t timestamp(const Event& event, uint32_t which) const;

 private:
  Queue(const Api& api, Handle<cl_command_queue> handle) : api_(&api), handle_(std::move(handle)) {}
  void enqueue(const Launch& launch, cl_event* event) const;

  const Api* api_;
  Handle<cl_command_queue> handle_;
};

// Page-locked host memory, which a discrete GPU reads and writes without a further copy.
class PinnedMemory {
 public:
  PinnedMemory(const Context& context, size_t bytes);
  ~PinnedMemory();
  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;

  std::byte* data() const { return data_; }

 private:
  const Api& api_;
  Queue queue_;
  Buffer buffer_;
  std::byte* data_ = nullptr;
};

}  // namespace clpace::cl
