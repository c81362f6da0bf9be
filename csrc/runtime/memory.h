#pragma once

#include <algorithm>

#include "opencl/queue.h"
#include "program/program.h"
#include "runtime/staging.h"
#include "runtime/state.h"
#include "runtime/stock.h"

namespace clpace {

// A program's device memory, and the way in and out of it.
class Memory {
 public:
  Memory(const cl::Context& context, const Program& program, Stock& stock);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  // Makes the blocks fit again, after another's use of them. Their objects may change.
  void reclaim();
  // Follows the program to other sizes. Returns whether an object has changed.
  bool resize(const Program& program);
  cl::cl_mem object_of(int tensor) const {
    const int arena = layout_.place_of(tensor).arena;
    return loans_[arena] != nullptr ? loans_[arena] : arenas_[arena]->object();
  }

  bool can_borrow() const { return layout_.has_separate_edges; }
  // For the next run, makes the caller's buffers the objects of the inputs and outputs that can be
  // used where they lie. The others are copied.
  void borrow(const void* const* inputs, void* const* outputs);
  // The caller may have freed them since.
  void return_loans() { std::fill(loans_.begin(), loans_.end(), nullptr); }

  State& state() { return state_; }

  // Starts the transfers and returns. An input or an output may be in a cl::Heap of this context.
  void upload(const cl::Queue& queue, const void* const* inputs);
  // Waits, once, for everything in the queue. The outputs are ready after deliver().
  void download(const cl::Queue& queue, void* const* outputs);
  // Copies what was staged to the outputs. Throws Error if a launch reported a fault.
  void deliver(void* const* outputs);

  // What a tensor holds now. Empty if it has no memory.
  std::vector<std::byte> read(const cl::Queue& queue, int tensor, size_t bytes) const;
  // If there are any, the last run's outputs are not to be trusted, and it left no other trace.
  const std::vector<Alarm>& alarms() const { return alarms_; }

 private:
  // A tensor that crosses between host and device.
  struct Port {
    size_t index;  // among the inputs, or among the outputs
    size_t tensor;
    MemoryPlan::Slot slot;
    MemoryPlan::Slot place;  // in the buffer that holds its arena
    size_t bytes;
    // Where it goes if it is not the caller's.
    void* own = nullptr;
    // Set by `borrow`, if the caller's tensor is on the device.
    cl::Span callers{};
  };

  static void* destination(const Port& port, void* const* outputs) {
    return port.own != nullptr ? port.own : outputs[port.index];
  }
  cl::Span span_of(const Port& port) const {
    return {arenas_[port.place.arena]->object(), static_cast<size_t>(port.place.offset)};
  }
  bool is_borrowed(const Port& port) const { return loans_[port.place.arena] != nullptr; }
  bool reserve();
  std::optional<cl::Span> on_device(const void* address) const;
  void clear_flags(const cl::Queue& queue, bool stages) const;
  void upload_staged(const cl::Queue& queue, const void* const* inputs);
  void deliver_staged(void* const* outputs);
  void download_each(const cl::Queue& queue, void* const* outputs) const;

  const cl::Context& context_;
  MemoryPlan layout_;
  // An arena that lies in another's has at most its staging here.
  std::vector<std::shared_ptr<Block>> arenas_;
  // For each arena: the caller's buffer that stands in for it, or null.
  std::vector<cl::cl_mem> loans_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  // Kept, so that a run does not allocate.
  Departures departures_;
  Arrivals arrivals_;
  State state_;
  bool staged_;
  // In this run. Staging would carry the tensors that stay on the device too.
  bool stages_outputs_ = false;
  bool has_fault_flag_ = false;
  int32_t fault_ = 0;
  std::vector<Watch> watches_;
  std::vector<Watch::Flags> flags_;
  std::vector<Alarm> alarms_;
  std::vector<std::byte> zeros_;
  // Whether the inputs' upload covers the flags with zeros.
  bool inputs_clear_flags_ = false;
};

}  // namespace clpace
