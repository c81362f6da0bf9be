#pragma once

#include <memory>

#include "flush/store.h"
#include "opencl/kernel_cache.h"
#include "runtime/findings_store.h"
#include "runtime/options.h"
#include "runtime/recording.h"

namespace clpace {

// A device, opened with one set of options. Shared by the plans made for it.
class Backend {
 public:
  // Throws Error if there is no OpenCL, no such device, or no sound file for `precompiled`.
  static std::shared_ptr<Backend> open(const Options& options);
  // `precompiled` may be null, and is used only if it serves the device.
  Backend(Options options, const cl::Device& device,
          std::shared_ptr<const Precompiled> precompiled);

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
  const HeldFiles& held_files() const { return *held_files_; }
  // Null without the option `recording`.
  Recording* recording() { return recording_.get(); }

  // Throws Error if the precompiled file was made for another model. The digest is of a graph that
  // the runtime offers, whatever its sizes, and is asked for only if it is needed.
  void admit_model(const std::function<std::string()>& digest);
  // Whether the precompiled file has seen this driver run the kernel, which then needs no trial.
  bool vouches_for(const std::string& source) const;
  // On the device, where all plans share them.
  std::shared_ptr<const cl::Context::ConstantBuffer> upload(const Weights& weights);
  // Adds "precompiled" and "built_from_source".
  void report(Json& report) const;

 private:
  void read_tuning_and_faults();
  void follow(const Manifest& manifest);

  Options options_;
  Log log_;
  std::shared_ptr<const Precompiled> precompiled_;
  std::shared_ptr<HeldFiles> held_files_;
  CacheFolder cache_;
  CacheFolder backed_cache_ = cache_.backed_by(held_files_);
  std::shared_ptr<cl::Context> context_;
  cl::KernelCache kernels_;
  FlushStore flush_store_;
  TuningTable tuning_;
  FindingsStore findings_{backed_cache_, log_};
  std::unique_ptr<Recording> recording_;
};

}  // namespace clpace
