#pragma once

#include "opencl/queue.h"
#include "program/program.h"
#include "runtime/state.h"

namespace clpace {

// A program's device memory, and the way in and out of it.
class Memory {
 public:
  Memory(const cl::Context& context, const Program& program);

  cl::cl_mem object_of(int tensor) const {
    return arenas_[layout_.slots[tensor].arena].buffer.get();
  }

  State& state() { return state_; }

  // Starts the transfers and returns.
  void upload(const cl::Queue& queue, const void* const* inputs);
  // Waits, once, for everything in the queue. The outputs are ready after deliver().
  void download(const cl::Queue& queue, void* const* outputs);
  // Copies what was staged to the outputs. Throws Error if a launch reported a fault.
  void deliver(void* const* outputs);

 private:
  struct Arena {
    cl::Buffer buffer;
    // On a discrete GPU, the host's copy of an arena of inputs or outputs.
    std::unique_ptr<cl::PinnedMemory> staging;
  };
  // A tensor that crosses between host and device.
  struct Port {
    size_t index;  // among the inputs, or among the outputs
    MemoryPlan::Slot slot;
    size_t bytes;
  };

  void* destination(const Port& port, void* const* outputs) {
    return port.index < output_count_ ? outputs[port.index] : &fault_;
  }

  MemoryPlan layout_;
  std::vector<Arena> arenas_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;  // one past the caller's outputs is the fault flag
  State state_;
  size_t output_count_;
  bool staged_;
  int32_t fault_ = 0;
};

}  // namespace clpace
