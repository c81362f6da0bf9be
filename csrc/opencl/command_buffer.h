#pragma once

#include <vector>

#include "opencl/queue.h"

namespace clpace::cl {

// Launches recorded once with cl_khr_command_buffer, and then submitted in one call.
class CommandBuffer {
 public:
  // Throws Error if the driver cannot record them. The queue must outlive this.
  CommandBuffer(const Context& context, const Queue& queue, const std::vector<Launch>& launches);

  // Returns false, having done nothing, if the driver will not take it now.
  bool enqueue() const { return enqueue_(0, nullptr, handle_.get(), 0, nullptr, nullptr) == 0; }

 private:
  using Object = struct CommandBufferObject*;

  Handle<Object> handle_;
  int32_t (*enqueue_)(uint32_t, cl_command_queue*, Object, uint32_t, const cl_event*,
                      cl_event*) = nullptr;
};

}  // namespace clpace::cl
