#pragma once

#include <set>

#include "tuning/table.h"

namespace clpace {

struct Selection {
  Choice choice;
  bool tuned;
  KernelCall call;
};

// Picks the kernels of one plan.
class Selector {
 public:
  Selector(const Target& target, const TuningTable& tuning);

  // The tuned choice if there is one, and otherwise the most promising.
  Selection select(const Task& task);
  // Whether a task with a feeder should run as one launch.
  bool joins(const Task& joined) const;

 private:
  Target target_;
  const TuningTable& tuning_;
  std::vector<std::string> forced_;
  std::set<std::string> kernels_in_use_;
};

}  // namespace clpace
