#pragma once

#include "graph/graph.h"
#include "lowering/openness.h"
#include "lowering/treatment.h"
#include "program/tensor.h"

namespace clpace {

// A tensor may lie in memory as several planes of floats, whose sum it is. Its view is then of the
// first. Only blocks and elementwise tasks are given such a tensor to read.
struct Addends {
  int count = 0;
  int64_t stride = 0;
};

// A tensor as a kernel reads or writes it: a view of one in memory, or of a dense copy of a
// constant.
struct Operand {
  Format format;
  View view;
  int tensor = -1;
  std::optional<Constant> constant;
  // If the constant stays coded on the device, its block_along the depth; or else 0.
  int64_t coded_block = 0;
  Addends addends;

  static Operand of(const Constant& constant) {
    return {{constant.type}, View::dense(constant.view.shape), -1, constant};
  }
  const Shape& shape() const { return view.shape; }
  Operand viewed(View other) const {
    return {format, std::move(other), tensor, constant, coded_block, addends};
  }
};

// Elementwise work on each result before it is stored. The last term is what gets stored.
struct Epilogue {
  struct Term {
    enum class Kind { kResult, kOperand, kScalar, kSize, kApply };

    Kind kind;
    DType type;
    // For kApply, earlier terms. For kOperand and kScalar, one index into those lists.
    std::vector<int> arguments;
    Fn fn = Fn::kCast;
    // What it is in the graph, and the size at which the guard is to report it.
    Value value = 0;
    std::optional<float> limit;
    // For kSize.
    Size size = 0;
  };

  std::vector<Term> terms;
  std::vector<Operand> operands;  // broadcast to the output's shape
  std::vector<Constant> scalars;
  // An operand that multiplies the result before any term sees it.
  std::optional<size_t> result_scales;
};

// What the guard is to look at in a task, besides the terms that have a limit.
struct Watching {
  // The value to blame if what is stored does not fit a half.
  std::optional<Value> stored;
  // Whatever a product's kernel does in half precision.
  bool arithmetic = false;
  // The most by which a normalization may multiply its operand's relative errors.
  std::optional<float> gain_limit;
  // Once memory is planned: a tensor in whose buffer the task's flags lie, and at which byte.
  int flags_tensor = -1;
  Size flags_offset = 0;
};

// The part that a task plays in a block. See block.h.
enum class Stage { kNone, kInput, kGather, kExpand, kWindow, kScale, kMean, kProject };

// How a block is shared out among work groups.
struct Cut {
  int slices = 1;
  int tile_height = 1;
  int tile_width = 1;
};

// The work of one launch: at most one operation that is not elementwise, then the epilogue.
struct Task {
  std::optional<op::Any> op;
  std::vector<Operand> inputs;
  Epilogue epilogue;
  Operand output;
  // At most one task that computes inputs[0] as it is needed, so that it never reaches memory. Only
  // in a block may that have a prologue too.
  std::vector<Task> prologue;
  // For an attention that extends a cache: the past and the new keys, and then such values. It
  // reads these, and joins them in inputs[1] and inputs[2].
  std::vector<Operand> cache_parts;
  // Where a Gather reports an index that is out of range.
  std::optional<Operand> fault;
  // What it computes of the graph, and of the model.
  std::vector<Value> values;
  std::vector<int> origins;
  Size operations = 0;
  // Whether its weights and its arithmetic are fp32 in every precision.
  bool needs_fp32 = false;
  Watching watching;
  Openness openness = Openness::kNone;

  Stage stage = Stage::kNone;
  // Of a whole block: its cut, whether its input is added after the epilogue, and where it stores
  // the pixels that it averages.
  Cut cut;
  bool adds_input = false;
  std::optional<Operand> kept;

  bool is_block() const { return stage != Stage::kNone; }

  template <typename Op>
  const Op* as() const {
    return op ? std::get_if<Op>(&*op) : nullptr;
  }
};

// Visits each operand that the task reads from memory.
template <typename MaybeConstTask, typename Visit>
void for_each_read(MaybeConstTask& task, const Visit& visit) {
  for (auto& prologue : task.prologue) for_each_read(prologue, visit);
  for (size_t i = task.prologue.size(); i < task.inputs.size(); ++i) visit(task.inputs[i]);
  for (auto& operand : task.epilogue.operands) visit(operand);
  for (auto& part : task.cache_parts) visit(part);
}

// Visits those, and then each that it writes.
template <typename MaybeConstTask, typename Visit>
void for_each_operand(MaybeConstTask& task, const Visit& visit) {
  for_each_read(task, visit);
  visit(task.output);
  if (task.kept) visit(*task.kept);
  if (task.fault) visit(*task.fault);
}

Task copy_task(const Operand& from, const Operand& to);

// Whether it computes on the steps of a quantized tensor, or rounds its results to such steps.
bool is_quantized(const Task& task);

// A copy that no longer points into the model: it keeps shapes, scalars and index tables.
Task without_weights(Task task);

bool is_depthwise(const Task& task);
// The window of a convolution or a pooling, and the pixels in it.
const op::Window& window_of(const Task& task);
int64_t window_taps(const Task& task);
// Whether the window is a single tap that never leaves the image.
bool reads_one_pixel(const op::Conv& conv);
// Whether each pixel of the output comes from the same pixel of the input.
bool is_pointwise(const op::Conv& conv);

// A graph as launches. The tensors start with the graph's inputs and outputs, in order.
struct Lowered {
  std::vector<Task> tasks;
  std::vector<Tensor> tensors;
  int input_count = 0;
  int output_count = 0;
  // An output holding one kI32, which a task sets to fail the run.
  std::optional<int> fault_tensor;

  void mark_lifetimes();
};

// `float_storage` is the type in which kF32 intermediates are kept, unless treated otherwise.
Lowered lower(const Graph& graph, DType float_storage, const Treatments& treatments = {});

}  // namespace clpace
