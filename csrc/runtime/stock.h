#pragma once

#include <map>
#include <tuple>
#include <unordered_map>

#include "opencl/kernel_cache.h"
#include "opencl/queue.h"
#include "program/program.h"

namespace clpace {

class Executable;

// The memory behind an arena. It only grows, and by at least half, so that a length which creeps up
// seldom needs more. Growing loses the content.
class Block {
 public:
  // Up to this many bytes, it takes far more than it is asked for.
  explicit Block(int64_t lavish_bytes = 0) : lavish_bytes_(lavish_bytes) {}
  // Returns whether the memory is new.
  bool reserve(const cl::Context& context, const Format& format, int64_t bytes);
  // On a discrete GPU: for the host's copy of inputs or outputs.
  void reserve_staging(const cl::Context& context, int64_t bytes);

  void release() { *this = Block(lavish_bytes_); }

  cl::cl_mem object() const { return object_.get(); }
  std::byte* staging() const { return staging_->data(); }

 private:
  int64_t lavish_bytes_;
  cl::Buffer object_;
  int64_t bytes_ = 0;
  std::unique_ptr<cl::PinnedMemory> staging_;
  int64_t staging_bytes_ = 0;
};

// The OpenCL objects that executables draw on. Those of one graph at several sizes share one, and
// so must take turns.
class Stock {
 public:
  struct Kernel {
    // One for each launch of it in a program.
    std::vector<std::shared_ptr<cl::KernelObject>> objects;
    // Whether the driver has run it, and any objection has been dealt with.
    bool is_accepted = false;
  };

  // For its blocks.
  explicit Stock(int64_t lavish_bytes = 0) : lavish_bytes_(lavish_bytes) {}

  Kernel& kernel(const std::string& source) { return kernels_[source]; }
  // A block for each of the arenas. Those of a state are not shared.
  std::vector<std::shared_ptr<Block>> blocks_for(const std::vector<MemoryPlan::Arena>& arenas);
  // Frees the shared blocks, until they are next reserved.
  void release_memory();

  // Whose arguments the kernels have now.
  const Executable* user = nullptr;

 private:
  using Kind = std::tuple<Tensor::Role, Storage, DType>;

  int64_t lavish_bytes_;
  std::unordered_map<std::string, Kernel> kernels_;
  std::map<Kind, std::vector<std::shared_ptr<Block>>> blocks_;
};

}  // namespace clpace
