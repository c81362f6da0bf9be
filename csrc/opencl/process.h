// What a fork and an exit mean for a driver, which keeps threads and static objects of its own.
#pragma once

#include <atomic>

namespace clpace::cl {

// Set in a process that was forked after OpenCL was opened. The driver's threads are not there,
// so any call into it may wait for ever.
inline std::atomic<bool> is_forked = false;

// To be called before a driver is loaded.
void watch_for_forks();
// Throws Error, with advice. To be called before taking a lock, which a lost thread may hold.
void require_unforked();

// While one lives, the main thread's `exit` waits, and so does not destroy a compiler in use.
class ExitDelay {
 public:
  // Throws Error if the process is forked, or if another thread is ending it.
  ExitDelay();
  ~ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
};

}  // namespace clpace::cl
