#pragma once

#include <memory>
#include <vector>

#include "opencl/queue.h"

namespace clpace::cl {

// Launches recorded once, and then submitted in a call or a few: with Qualcomm's recordable queues
// where the device has them, and otherwise with cl_khr_command_buffer.
class CommandBuffer {
 public:
  // Throws Error if the driver cannot record them. The queue must outlive the result.
  static std::unique_ptr<CommandBuffer> record(const Context& context, const Queue& queue,
                                               const std::vector<Launch>& launches);
  virtual ~CommandBuffer() = default;

  // Returns how many of the first launches the driver took. The rest are left to the caller.
  virtual size_t enqueue() const = 0;
};

}  // namespace clpace::cl
