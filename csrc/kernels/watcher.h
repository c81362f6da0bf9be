#pragma once

#include "kernels/arguments.h"
#include "lowering/task.h"

namespace clpace {

// The most watches that any kernel for the task has.
int most_watches(const Task& task);

// Writes one kernel's calls to guard.cl. Each method gives a statement, or nothing if there is
// nothing to watch. Quads are names of variables, in a function whose parameters are those of
// output.cl's epilogue.
class Watcher {
 public:
  Watcher() = default;
  explicit Watcher(const Task& task);

  std::string store(Arguments& arguments, const std::string& quad);
  std::string half_sums(Arguments& arguments, const std::string& quad);
  // `is_own` is false in a prologue, which has whole quads only.
  std::string limit(Arguments& arguments, const std::string& quad, const Epilogue::Term& term,
                    bool is_own);
  // These three take a float, in any function.
  std::string pixels(const std::string& largest);
  std::string gain(Arguments& arguments, const std::string& gain);
  std::string gain_of_prologue(Arguments& arguments, const std::string& gain, const Task& prologue);

  const std::vector<Watch>& watches() const { return watches_; }
  // The address of the first flag.
  std::string flags(Arguments& arguments, const std::string& output_buffer) const;

 private:
  int add(Watch::Kind kind, Value value, std::vector<int> tensors = {});
  std::string range(Arguments& arguments, int watch, const std::string& quad) const;
  std::string gain_above(Arguments& arguments, const std::string& gain, std::optional<float> limit,
                         Value value);
  std::string real_lanes(const std::string& quad) const;

  Watching wanted_;
  Value main_ = 0;
  Operand output_;
  bool has_whole_quads_ = false;
  std::vector<int> factors_;
  std::vector<Watch> watches_;
};

}  // namespace clpace
