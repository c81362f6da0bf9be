#pragma once

#include "base/cache_folder.h"
#include "opencl/context.h"

namespace clpace::cl {

// Turns kernel sources into kernels, building as little as possible: a kernel comes from memory or
// from the cache folder if it can, and all the others share one new program.
//
// A source is the text of one kernel, whose entry point is `run`.
class KernelCache {
 public:
  KernelCache(const Context& context, CacheFolder cache);

  // Throws Error, with the compiler's log, if the sources do not build.
  void prepare(const std::vector<std::string>& sources);
  // A new kernel object, with no argument set.
  Handle<cl_kernel> kernel(const std::string& source);

 private:
  using Shared = std::shared_ptr<ProgramObject>;

  std::string name_of(const std::string& source) const;
  Shared find(const std::string& name);
  Shared load(const std::string& file) const;
  Handle<cl_program> from_source(const char* text) const;
  int32_t build(const Handle<cl_program>& program, const std::string& flags) const;
  Shared compile(const std::string& text) const;
  bool save(const std::string& file, cl_program program) const;

  const Context& context_;
  CacheFolder cache_;
  std::string flags_;
  std::string salt_;
  std::mutex mutex_;
  std::map<std::string, Shared> by_kernel_;
  std::map<std::string, Shared> by_file_;
};

}  // namespace clpace::cl
