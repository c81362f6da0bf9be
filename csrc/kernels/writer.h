#pragma once

#include <functional>

#include "device/facts.h"
#include "kernels/accessor.h"
#include "kernels/template.h"
#include "kernels/variant.h"
#include "kernels/watcher.h"

namespace clpace {

// Supplies, for one task, what a kernel declares as GIVEN. cl/common.cl describes the kernel's
// side.
class KernelWriter {
 public:
  explicit KernelWriter(const DeviceFacts& device, Openness openness = Openness::kNone);
  explicit KernelWriter(const Target& target) : KernelWriter(target.device, target.openness) {}

  // Compiled in.
  void constant(const std::string& name, int64_t value) {
    definitions_[name] = std::to_string(value);
  }
  // In place of a constant that the preprocessor does not look at.
  void macro(const std::string& name, std::string text) { definitions_[name] = std::move(text); }
  void type(const std::string& name, std::string type) { definitions_[name] = std::move(type); }
  void file(const std::string& name, std::string file) { definitions_[name] = std::move(file); }

  // Functions. See Definitions for how their text names a parameter.
  void function(const std::string& name, std::string body) { definitions_[name] = std::move(body); }
  void returns(const std::string& name, const std::string& expression);
  void size(const std::string& name, Size value) { returns(name, arguments_.word(value)); }
  void real(const std::string& name, float value) { returns(name, arguments_.real(value)); }
  void divisor(const std::string& name, Size value) { returns(name, arguments_.divisor(value)); }
  // Returns a struct of that type. The fields are expressions, by name.
  void record(const std::string& name, const std::string& type,
              const std::vector<std::pair<std::string, std::string>>& fields);
  // name(i): the offset of the view's element i, not counting the view's own offset.
  void offsets(const std::string& name, const View& view);
  // name(at, channel): a quad of the operand.
  Accessor load(const std::string& name, const Operand& operand, LoadAs form = LoadAs::kValues);
  // name(row, channel): the same, by the number of the row.
  void load_by_row(const std::string& name, const Operand& operand, LoadAs form);
  // name(result, row, channel): the last term of a prologue's epilogue.
  void epilogue(const std::string& name, const Epilogue& epilogue);

  // The body of a function (value, row, channel) that stores a quad.
  std::string store_by_row(const Operand& operand);

  // What output.cl, rounding.cl and quads.cl declare. `output` precedes all that the guard watches.
  void output(const Task& task, bool sums_in_half = false);
  void rounding(bool rounds_pixels);
  void quads(Size rows, Size channels);

  Arguments& arguments() { return arguments_; }
  Watcher& watcher() { return watcher_; }

  KernelCall finish(std::string_view file, int64_t group_size, const Grid& groups) &&;
  // With an item for each quad of so many rows.
  KernelCall finish_flat(std::string_view file, int64_t group_size, Size rows, Size channels) &&;

 private:
  std::string terms_of(const Epilogue& epilogue, bool is_own);

  int max_parameter_bytes_;
  Arguments arguments_;
  Definitions definitions_;
  Watcher watcher_;
  std::string output_memory_;
};

// The task with its output and its epilogue's operands re-indexed alike.
Task reindex_output(Task task, const std::function<View(const View&)>& reindex);

}  // namespace clpace
