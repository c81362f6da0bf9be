#pragma once

#include <initializer_list>

#include "kernels/call.h"

namespace clpace {

// Fills in a kernel template for one task. Sizes, strides and scalars are run-time arguments, so
// one compiled kernel serves many layers and shapes, and no value from a model becomes source text.
//
// Kernels see each tensor as rows of channels, the channels being its last axis. They work on
// quads: four channels starting at a multiple of four. Tensors are not padded; where a view does
// not allow vector access, the accessors go lane by lane and stop at the last channel.
class KernelWriter {
 public:
  // A compile-time constant.
  void define(const std::string& name, int64_t value);
  void macro(const std::string& head, const std::string& body);

  void size(const std::string& name, int64_t value);
  // A positive size for DIV and MOD.
  void divisor(const std::string& name, int64_t value);
  void real(const std::string& name, float value);
  // Defines name(i): the offset of the view's element i, not counting the view's own offset.
  void indexer(const std::string& name, const View& view);

  // Defines name_type, name_at(offset), and name_quad(offset, channel), whose lanes past the last
  // channel are zero. Floats of either width are read as float, and small integers as int.
  void input(const std::string& name, const Operand& operand);
  // The same, with name_row(row) for the offset of a row.
  void input_rows(const std::string& name, const Operand& operand);
  // A pointer or an image called `name`, for data that the variant has packed itself. Comes after
  // every other input and the output.
  void packed(const std::string& name, const std::string& element, Upload upload);
  // Declares `upcoming` and `upcoming_bytes`: what a later kernel will read.
  void upcoming_weights() { call_.prefetches = true; }
  // Defines name_set() for a kI32 flag.
  void flag(const std::string& name, const Operand& operand);
  // Statements that set `finished` to the tail of the macro parameters `result`, `row` and
  // `channel`.
  std::string tail(const std::string& prefix, const Tail& tail);
  // Defines CHANNELS, and EMIT(quad, row, channel), which applies the task's tail and stores.
  void output(const Task& task);

  // Whether the view's quads can be read or written as vectors.
  static bool is_vectorizable(const View& view);

  KernelCall finish(std::initializer_list<std::string_view> files, int64_t group_size,
                    const std::array<int64_t, 3>& groups) &&;
  // For TAKE_ROW_AND_CHANNEL.
  KernelCall finish_flat(std::initializer_list<std::string_view> files, int64_t group_size,
                         int64_t rows, int64_t channels) &&;

 private:
  void parameter(const std::string& type, const std::string& name);
  std::string word(int64_t value);
  std::string pointer(const std::string& name, const Operand& operand, bool written);
  std::string scalar(const Constant& constant);
  std::string store(const Operand& output, const std::string& quad);

  KernelCall call_;
  Bundle bundle_;
  std::string macros_;
  std::vector<std::string> parameters_;
  std::vector<std::string> arguments_;
};

// The view of the first element of each row.
View rows_of(const View& view);
inline int64_t channels_of(const View& view) { return view.shape.empty() ? 1 : view.shape.back(); }

// The task with its output and tail operands re-indexed alike.
Task reindex_output(Task task, const std::function<View(const View&)>& reindex);

}  // namespace clpace
