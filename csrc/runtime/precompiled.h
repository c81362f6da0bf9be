#pragma once

#include "base/archive.h"
#include "base/held_files.h"
#include "opencl/kernel_cache.h"
#include "runtime/manifest.h"

namespace clpace {

// A precompiled file, checked and open. Its binaries are found by a digest of their source, and its
// weights by a digest of the model's, so what it holds is either the right thing or not used.
class Precompiled {
 public:
  // Throws an Error that names the file.
  explicit Precompiled(Archive archive);

  const Archive& archive() const { return archive_; }
  const Manifest& manifest() const { return manifest_; }

  // If not, the log hears why, once a process.
  bool serves(const Target& target, const Log& log) const;

  // They read from this object.
  std::vector<cl::Binary> binaries() const;
  // Flush schedules and findings, by their names in a cache folder.
  HeldFiles::Contents cache_files() const;
  // From the file, or else from the model.
  std::vector<std::byte> content_of(const Weights& weights, const Log& log) const;

 private:
  void warn_once(const Log& log, const std::string& message) const;

  Archive archive_;
  Manifest manifest_;
};

}  // namespace clpace
