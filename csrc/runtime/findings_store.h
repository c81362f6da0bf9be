#pragma once

#include <map>
#include <mutex>

#include "base/cache_folder.h"
#include "base/log.h"
#include "program/guard.h"

namespace clpace {

// What the guard has found, by graph. It is kept in the cache folder, so that neither another plan
// nor another process has to repeat a run to find it again.
class FindingsStore {
 public:
  FindingsStore(const CacheFolder& cache, const Log& log) : cache_(cache), log_(log) {}

  // `key` is a digest.
  Findings recall(const std::string& key);
  // Returns whether any of them is new.
  bool remember(const std::string& key, const Findings& findings);

 private:
  Findings& refreshed(const std::string& key);

  const CacheFolder& cache_;
  const Log& log_;
  std::mutex mutex_;
  std::map<std::string, Findings> known_;
};

}  // namespace clpace
