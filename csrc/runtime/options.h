#pragma once

#include <climits>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "compiler/compile.h"
#include "flush/policy.h"
#include "opencl/hints.h"

namespace clpace {

// What both runtimes accept, as text.
struct Options {
  std::string device;  // empty: the best one
  CompileOptions compiler;
  bool names_precision = false;
  FlushPolicy flush;
  cl::Hints hints;
  std::string cache_dir;    // empty: nothing is cached
  std::string precompiled;  // a file, or empty
  bool recording = false;   // gather all that a precompiled file needs
  // Whether sizes that a model leaves open get open plans from the first, not from the second.
  bool expects_new_sizes = false;
  // Whether a draft serves while the kernels are being built.
  bool starts_quickly = false;
  int max_delegated_partitions = INT_MAX;
  Log log{LogLevel::kWarning};

  // Whether a plan may have to compile its graph again.
  bool keeps_graphs() const { return compiler.precision != Precision::kFp32 || starts_quickly; }

  using Entries = std::vector<std::pair<std::string, std::string>>;

  // Fills in defaults from the environment. Throws Error, listing what is valid.
  static Options parse(const Entries& entries);
};

}  // namespace clpace
