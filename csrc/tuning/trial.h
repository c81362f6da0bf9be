#pragma once

#include "runtime/step.h"

namespace clpace {

// A copy of the task that no longer points into the model: it keeps shapes, scalars and index
// tables, and drops the weights.
Task without_weights(Task task);

// Runs one task in isolation, on seeded random data, to compare the ways of running it.
class Trial {
 public:
  Trial(Backend& backend, Task task);

  // What `measure` would have to build.
  std::vector<std::string> sources(const std::vector<Choice>& choices) const;

  // For each choice {"choice", "source"}, with "us", or with "error" if it does not run or its
  // result differs from the portable kernel's.
  Json measure(const std::vector<Choice>& choices, int rounds);

 private:
  std::vector<float> result_of(const Step& step);
  std::vector<double> typical_times(const std::vector<Step>& steps, int rounds) const;

  Backend& backend_;
  Task task_;
  cl::Queue queue_;
  std::unique_ptr<Memory> memory_;
  Operand output_;
  int64_t output_bytes_ = 0;
};

}  // namespace clpace
