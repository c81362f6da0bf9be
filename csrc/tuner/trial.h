#pragma once

#include "runtime/backend.h"

namespace clpace {

// How one choice fared.
struct Measurement {
  Launch launch;
  // What a tuning entry records of the kernel.
  std::string source;
  double us = 0;
  // Not empty if it does not run, or if its result differs from the portable kernel's.
  std::string error;
  // What the driver says the kernel takes for a group and for an item; or 0.
  int64_t local_bytes = 0;
  int64_t private_bytes = 0;
};

// Runs one task in isolation, on seeded random data, to compare the ways of running it.
class Trial {
 public:
  Trial(Backend& backend, Task task);

  // What `measure` would have to build.
  std::vector<std::string> sources(const std::vector<Choice>& choices) const;
  std::vector<Measurement> measure(const std::vector<Choice>& choices, int rounds) const;
  // Its launches are the portable kernel, each choice, and the copies.
  Program program_for(const std::vector<Choice>& choices) const;

 private:
  Backend& backend_;
  Task task_;
  // To and from images. The copy of the result comes last.
  std::vector<Task> copies_;
  // The result, as the host reads it.
  Operand output_;
  std::vector<Tensor> tensors_;
  std::vector<Constant> inputs_;
};

}  // namespace clpace
