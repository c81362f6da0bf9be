#pragma once

#include <memory>

#include "graph/graph.h"
#include "opencl/programs.h"
#include "runtime/options.h"
#include "tuning/table.h"

namespace clpace {

// A device, opened with one set of options. Shared by the plans made for it.
class Backend {
 public:
  // Throws Error if there is no OpenCL or no such device.
  static std::shared_ptr<Backend> open(const Options& options);
  Backend(Options options, const cl::DeviceFacts& device);

  const Options& options() const { return options_; }
  const Log& log() const { return log_; }
  const CacheFolder& cache() const { return cache_; }
  const cl::DeviceFacts& device() const { return context_->device(); }
  Target target() const { return {device(), options_.precision == Precision::kFp16}; }
  const TuningTable& tuning() const { return tuning_; }
  cl::Context& context() { return *context_; }
  cl::Programs& programs() { return programs_; }

 private:
  Options options_;
  Log log_;
  CacheFolder cache_;
  std::shared_ptr<cl::Context> context_;
  cl::Programs programs_;
  TuningTable tuning_;
};

// Throws Unsupported if a tensor of the graph is too large for the device.
void check_fits(const Graph& graph, const cl::DeviceFacts& device);

}  // namespace clpace
