#pragma once

#include "graph/graph.h"

namespace clpace {

// A tensor as a kernel reads or writes it: a view of a storage or of a dense copy of a constant.
struct Operand {
  DType type = DType::kF32;
  View view;
  int storage = -1;
  std::optional<Constant> constant;

  static Operand of(const Constant& constant) {
    return {constant.type, View::dense(constant.view.shape), -1, constant};
  }
  const Shape& shape() const { return view.shape; }
  Operand viewed(View other) const { return {type, std::move(other), storage, constant}; }
};

// Elementwise work on each result before it is stored. The last term is what gets stored.
struct Tail {
  struct Term {
    enum class Kind { kResult, kOperand, kScalar, kApply };

    Kind kind;
    DType type;
    // For kApply, earlier terms. For kOperand and kScalar, one index into those lists.
    std::vector<int> arguments;
    Fn fn = Fn::kCast;
  };

  std::vector<Term> terms;
  std::vector<Operand> operands;  // broadcast to the output's shape
  std::vector<Constant> scalars;
};

// The work of one launch: at most one operation that is not elementwise, then the tail.
struct Task {
  std::optional<op::Any> op;
  std::vector<Operand> inputs;
  Tail tail;
  Operand output;
  // At most one task that computes inputs[0] as it is needed, so that it never reaches memory.
  std::vector<Task> feeder;
  // Where a Gather reports an index that is out of range.
  std::optional<Operand> fault;
  std::vector<int> origins;
  double operations = 0;

  template <typename Op>
  const Op* as() const {
    return op ? std::get_if<Op>(&*op) : nullptr;
  }
};

// Visits each operand that the task reads from memory.
template <typename MaybeConstTask, typename Visit>
void for_each_read(MaybeConstTask& task, const Visit& visit) {
  for (auto& feeder : task.feeder) for_each_read(feeder, visit);
  for (size_t i = task.feeder.size(); i < task.inputs.size(); ++i) visit(task.inputs[i]);
  for (auto& operand : task.tail.operands) visit(operand);
}

bool is_depthwise(const Task& task);
// The pixels in the window of a convolution or a pooling.
int64_t window_taps(const Task& task);
// Whether the window is a single tap that never leaves the image.
bool reads_one_pixel(const op::Conv& conv);

// A block of device memory, and the first and last task that touch it.
struct Storage {
  enum class Role { kInput, kOutput, kScratch };

  Role role;
  int64_t bytes;
  int first_task = -1;
  int last_task = -1;
};

// A graph as launches. The storages start with the graph's inputs and outputs, in order.
struct Lowered {
  std::vector<Task> tasks;
  std::vector<Storage> storages;
  // An output storage holding one kI32, which a task sets to fail the run.
  std::optional<int> fault_storage;

  void mark_lifetimes();
};

// `float_storage` is the type in which kF32 intermediates are kept.
Lowered lower(const Graph& graph, DType float_storage);

}  // namespace clpace
