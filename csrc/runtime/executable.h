#pragma once

#include "opencl/queue.h"
#include "program/program.h"
#include "runtime/backend.h"
#include "runtime/memory.h"

namespace clpace {

// A program on a device: its memory allocated, its kernels built, and every argument bound. This
// and its stock own all the OpenCL objects that a run uses. It keeps no reference to the program.
class Executable {
 public:
  // Launches each kernel that is new to the stock, since that is when drivers refuse a work group.
  // Throws Error if the driver fails in a way that no other kernel would mend.
  Executable(Backend& backend, const Program& program,
             std::shared_ptr<Stock> stock = std::make_shared<Stock>());

  // Binds the same program again, if another executable has used the stock meanwhile. It allocates
  // nothing, unless the stock has released its memory.
  void resume(const Program& program);
  // Has the next run use inputs and outputs that are on the device where they lie, if it can.
  void borrow(const Program& program, const void* const* inputs, void* const* outputs);
  // The program has been given other sizes, which `resume` will follow. Only then may it allocate.
  void note_resize() { is_resized_ = true; }
  // Tells the stock that these kernels need no further trial.
  void accept();
  std::vector<std::shared_ptr<const cl::Context::ConstantBuffer>> weights() const;
  // Of the weights that nothing else holds.
  int64_t unshared_bytes() const;

  // The answer to these is to compile again: see step_down. Until then, a launch may be enqueued
  // only if it still runs.
  const std::vector<Objection>& objections() const { return objections_; }
  const std::vector<cl::Launch>& launches() const { return launches_; }
  Memory& memory() { return memory_; }
  const Memory& memory() const { return memory_; }

 private:
  using Words = std::array<int32_t, Launch::kWordsPerArgument>;

  struct UploadedWeights {
    std::shared_ptr<const cl::Context::ConstantBuffer> constant;
    cl::Buffer image;
  };

  void try_launches(const Program& program, bool waits_for_each);
  std::optional<Objection> examine(const cl::Launch& launch) const;
  cl::Launch launch_of(const Program& program, const Launch& launch, size_t earlier_uses);
  void bind(const Program& program, const Launch& launch, cl::cl_kernel kernel);
  void follow_sizes(const Program& program, bool may_be_stale);
  void set_argument(cl::cl_kernel kernel, size_t position, size_t bytes, const void* value) const;
  void set_object(cl::cl_kernel kernel, size_t position, cl::cl_mem object) const;
  static Words words_at(const Launch& launch, size_t first);
  cl::cl_mem object_for(const Program& program, const Binding& binding);

  Backend& backend_;
  std::shared_ptr<Stock> stock_;
  std::vector<Stock::Kernel*> kernels_;
  Memory memory_;
  std::vector<UploadedWeights> weights_;
  std::vector<cl::Launch> launches_;
  std::vector<Objection> objections_;
  bool is_resized_ = false;
  // What follow_sizes last gave the kernels, launch by launch.
  std::vector<Words> words_;
};

}  // namespace clpace
