#pragma once

#include <map>
#include <string>

#include "base/cache_folder.h"
#include "base/log.h"
#include "kernels/variant.h"

namespace clpace {

// What `clpace tune` found for one device and driver. docs/tuning.md describes the file.
class TuningTable {
 public:
  // Warns about a file that cannot be used, and is then empty.
  TuningTable(const CacheFolder& cache, const cl::DeviceFacts& device, const Log& log);

  // The file's name in the cache folder.
  static std::string file_name(const cl::DeviceFacts& device);
  // What an entry records of its kernel, to notice when that changes.
  static std::string source_digest(const KernelCall& call);

  // The stored choice, if it is among `choices` and its kernel is still what was measured.
  const Choice* find(const Task& task, const Target& target,
                     const std::vector<Choice>& choices) const;
  bool has(const std::string& signature) const { return entries_.count(signature) > 0; }

 private:
  struct Entry {
    std::string choice;
    std::string source;
  };

  std::map<std::string, Entry> entries_;
};

}  // namespace clpace
