#pragma once

#include "base/cache_folder.h"
#include "opencl/context.h"
#include "opencl/shipped_programs.h"

namespace clpace::cl {

// Turns kernel sources into kernels, building as little as possible: a kernel comes from memory, a
// precompiled file or the cache folder if it can, and all the others share one new program.
//
// A source is the text of one kernel, whose entry point is `run`.
class KernelCache {
 public:
  KernelCache(const Context& context, CacheFolder cache, std::vector<Binary> shipped = {},
              Log log = Log(LogLevel::kError));

  // Those of the sources that would have to be built, by their kernels' names.
  std::map<std::string, const std::string*> missing(const std::vector<std::string>& sources);
  // Throws Error, with the compiler's log, if the sources do not build.
  void prepare(const std::vector<std::string>& sources);
  // A new kernel object, with no argument set.
  Handle<cl_kernel> kernel(const std::string& source);

  // Of the programs in use. `content` asks the driver, and throws Error if that gives none.
  std::vector<Binary> binaries();
  // How many kernels have been handed to the compiler.
  int built_from_source() const { return built_from_source_; }

 private:
  using Shared = std::shared_ptr<ProgramObject>;

  std::string name_of(const std::string& source) const;
  Shared find(const std::string& name);
  Shared load(const Binary& shipped) const;
  Shared load(const std::string& file) const;
  Shared from_binary(std::string_view binary) const;
  void require_kernel(const Shared& program, const std::string& name) const;
  Handle<cl_program> from_source(const char* text) const;
  int32_t build(const Handle<cl_program>& program, const std::string& flags) const;
  Shared compile(const std::string& text) const;
  std::string binary_of(cl_program program) const;
  bool save(const std::string& file, cl_program program) const;

  const Context& context_;
  CacheFolder cache_;
  Log log_;
  std::atomic<int> built_from_source_ = 0;
  std::string flags_;
  std::string salt_;
  std::mutex mutex_;
  std::map<std::string, Shared> by_kernel_;
  std::map<std::string, Shared> by_file_;
  ShippedPrograms shipped_;  // last, since its thread uses the others
};

}  // namespace clpace::cl
