#pragma once

#include <memory>

#include "flush/store.h"
#include "opencl/kernel_cache.h"
#include "runtime/findings_store.h"
#include "runtime/options.h"

namespace clpace {

// A device, opened with one set of options. Shared by the plans made for it.
class Backend {
 public:
  // Throws Error if there is no OpenCL or no such device.
  static std::shared_ptr<Backend> open(const Options& options);
  Backend(Options options, const cl::Device& device);

  const Options& options() const { return options_; }
  const Log& log() const { return log_; }
  const CacheFolder& cache() const { return cache_; }
  const cl::Device& device() const { return context_->device(); }
  Target target() const { return {device(), options_.compiler.precision}; }
  const TuningTable& tuning() const { return tuning_; }
  cl::Context& context() { return *context_; }
  cl::KernelCache& kernels() { return kernels_; }
  FindingsStore& findings() { return findings_; }
  FlushStore& flush_store() { return flush_store_; }

 private:
  Options options_;
  Log log_;
  CacheFolder cache_;
  std::shared_ptr<cl::Context> context_;
  cl::KernelCache kernels_;
  FlushStore flush_store_;
  TuningTable tuning_;
  FindingsStore findings_{cache_, log_};
};

}  // namespace clpace
