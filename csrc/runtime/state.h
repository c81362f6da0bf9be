#pragma once

#include <functional>
#include <memory>

#include "opencl/queue.h"
#include "program/program.h"

namespace clpace {

// The tensors that stay on the device from run to run. A run reads one copy and writes another,
// which counts only once the run is known to be good. So a run that fails, or is to be repeated,
// leaves the state as it was.
//
// A run's array for a state input replaces that state, which the first run must do. One for a state
// output receives the new value. Either may be null.
class State {
 public:
  // The bytes of each tensor, in the order of the graph's state.
  using Values = std::vector<std::vector<std::byte>>;

  State() = default;
  State(const cl::Context& context, const Program& program,
        const std::function<cl::cl_mem(int arena)>& buffer_of);

  static bool holds(const Tensor& tensor) {
    return tensor.role == Tensor::Role::kState || tensor.role == Tensor::Role::kNextState;
  }

  // These two start their transfers and return.
  void begin_run(const cl::Queue& queue, const void* const* inputs);
  void download(const cl::Queue& queue, void* const* outputs) const;
  // Once the queue is done.
  void commit(void* const* outputs);

  // What the next run would start from. Between runs only.
  Values save(const cl::Context& context) const;

 private:
  // Two arenas that are laid out alike.
  struct Copies {
    cl::cl_mem current = nullptr;
    cl::cl_mem next = nullptr;
    size_t bytes = 0;
    // On a discrete GPU, where `next` is downloaded to.
    std::unique_ptr<cl::PinnedMemory> staging;
  };
  struct Entry {
    size_t input;
    size_t output;
    size_t copies;
    size_t offset;
    size_t bytes;
  };

  std::vector<Copies> copies_;
  std::vector<Entry> entries_;
  bool is_in_next_ = false;
};

}  // namespace clpace
