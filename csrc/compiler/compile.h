#pragma once

#include <algorithm>
#include <climits>
#include <set>

#include "compiler/tuning_table.h"
#include "graph/graph.h"
#include "program/program.h"

namespace clpace {

class Repertoire;

// What the driver's objections have ruled out for one kind of task.
struct Restriction {
  int group_size = INT_MAX;
  int registers = INT_MAX;
  int spill_steps = 0;
  std::string failed_variant;
  bool portable = false;
};

struct CompileOptions {
  Precision precision = Precision::kFp32;
  // For tests: choices whose names contain one of these are preferred. "prologues" turns on every
  // producer fusion, and "staged_edges" turns on stage_edges. "block" turns on every block and
  // anything else none, and "slices=3" cuts them so.
  std::vector<std::string> forced;
  // Of activations. Without it, the tuning decides, and then the device's family.
  std::optional<Storage> storage;
  // Variants that give wrong answers on this device; also "prologues" and "image_storage". A task
  // that is left with no variant takes the portable kernel.
  std::set<std::string, std::less<>> avoided;
  // By signature.
  std::map<std::string, Restriction> restrictions;
  // Where half precision failed in earlier runs of the graph.
  Findings findings;
  // For a program that is quick to build and slower to run: its kernels are few and small.
  bool is_draft = false;
  // For inputs and outputs that are on the device already: kernels can then use them in place.
  bool separates_edges = false;
  // For a graph whose sizes change: kernels are written to take any, and are chosen from here if
  // they can be. Compiling adds to it.
  Repertoire* repertoire = nullptr;

  bool forces(std::string_view part) const {
    return std::find(forced.begin(), forced.end(), part) != forced.end();
  }
};

// A pure function: it reads no file, asks no driver, and gives equal programs for equal arguments.
// The program's weights borrow from the graph. Throws Unsupported if the device cannot run it.
//
// For the tuner, `tasks` receives each launch's task without its weights, and then the
// alternatives: the parts of each task with a prologue, and each such task that could have been
// made. With a repertoire, it receives just the launches' tasks, as they are.
Program compile(const Graph& graph, const DeviceFacts& device, const TuningTable& tuning,
                const CompileOptions& options = {}, std::vector<Task>* tasks = nullptr);

// Throws Unsupported if a tensor of the graph is too large for the device.
void check_fits(const Graph& graph, const DeviceFacts& device);

}  // namespace clpace
