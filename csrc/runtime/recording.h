#pragma once

#include "runtime/precompiled.h"

namespace clpace {

class Backend;

// Gathers a precompiled file from all that a backend plans and learns.
class Recording {
 public:
  // It starts with what `earlier` holds, which may be null.
  Recording(Backend& backend, const Precompiled* earlier);

  void add_model(const std::string& digest);
  // One that the driver has accepted, and the options that led to it.
  void add_program(const Program& program, const CompileOptions& options);
  void add_weights(const std::string& key, std::weak_ptr<const cl::Context::ConstantBuffer> buffer);

  // With the weights of the plans that are still alive. Best called after they have run, since some
  // drivers finish a binary at its first launches.
  Archive::Entries entries() const;

 private:
  Backend& backend_;
  const Precompiled* earlier_;
  mutable std::mutex mutex_;
  Manifest manifest_;
  std::map<std::string, std::weak_ptr<const cl::Context::ConstantBuffer>> weights_;
};

}  // namespace clpace
