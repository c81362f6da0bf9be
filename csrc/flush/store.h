#pragma once

#include <future>
#include <mutex>

#include "base/cache_folder.h"
#include "base/log.h"
#include "flush/pacer.h"

namespace clpace {

// What pacers have learned on one device, for the pacers that follow in this process and the next.
// A `key` is a digest of the device and the kernels.
class FlushStore {
 public:
  FlushStore(CacheFolder cache, Log log, std::string_view device_identity);

  // Gives a new pacer what was learned of its own kernels, or else of the driver.
  void prime(Pacer& pacer, const std::string& key);
  // The files are written on another thread, since the caller is in the middle of an inference.
  void keep(const Pacer& pacer, const std::string& key);
  void wait_for_files();

 private:
  template <typename Use>
  bool load(const std::string& name, Use use) const;

  CacheFolder cache_;
  Log log_;
  std::string driver_file_;
  std::mutex mutex_;
  std::optional<Lesson> latest_;
  std::future<void> writing_;
};

}  // namespace clpace
