#pragma once

#include <set>

#include "compiler/tuning_table.h"
#include "graph/graph.h"
#include "program/program.h"

namespace clpace {

enum class Precision { kFp32, kFp16 };

struct CompileOptions {
  Precision precision = Precision::kFp32;
  // For tests: choices whose names contain one of these are preferred.
  std::vector<std::string> forced;
  // The signatures of tasks whose first choice the driver has refused.
  std::set<std::string> refused;

  Target target_on(const DeviceFacts& device) const {
    return {device, precision == Precision::kFp16};
  }
};

// A pure function: it reads no file, asks no driver, and gives equal programs for equal arguments.
// The program's weights borrow from the graph. Throws Unsupported if the device cannot run it.
//
// For the tuner, `tasks` receives each launch's task without its weights, and then the
// alternatives: the parts of each task with a prologue, and each such task that could have been
// made.
Program compile(const Graph& graph, const DeviceFacts& device, const TuningTable& tuning,
                const CompileOptions& options = {}, std::vector<Task>* tasks = nullptr);

// Throws Unsupported if a tensor of the graph is too large for the device.
void check_fits(const Graph& graph, const DeviceFacts& device);

}  // namespace clpace
