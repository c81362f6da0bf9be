#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "layer/follower.h"
#include "layer/functions.h"

namespace clpace::layer {

// While one lives, its thread's calls have been seen already. The library may be both preloaded and
// a loader's layer, and a call then reaches it twice.
class SeenCall {
 public:
  SeenCall() { ++depth_; }
  ~SeenCall() { --depth_; }
  SeenCall(const SeenCall&) = delete;
  SeenCall& operator=(const SeenCall&) = delete;

  static bool is_under_way() { return depth_ > 0; }

 private:
  static inline thread_local int depth_ = 0;
};

// The followers of a process's queues, and the thread that looks after them.
class Layer {
 public:
  // Never destroyed: programs call OpenCL from their own destructors. A forked child gets a new
  // one.
  static Layer& instance();

  // Calls `use` with the queue's follower, under a lock. So it must not call the driver, which may
  // call back into the program.
  template <typename Use>
  auto follow(Queue queue, Use use) {
    const std::lock_guard lock(mutex_);
    return use(follower_of(queue));
  }

  int32_t flush(const Driver& driver, Queue queue);
  void after_wait(const Driver& driver, Queue queue);
  // For a dropped flush that cannot wait for the next launch.
  static void make_owed_flush(const Driver& driver, Queue queue);
  // A call that must not overtake the layer's thread: it releases the queue, or finishes it.
  void before_last_use(Queue queue);
  // Whether the host may see a kernel's progress in a way that the layer cannot follow.
  std::atomic<bool> has_side_channel = false;

 private:
  Layer();
  Follower& follower_of(Queue queue);
  [[noreturn]] void look_after(const Driver& driver);
  void make_overdue_flushes(const Driver& driver);
  void at_exit();
  void write_report();

  FlushPolicy policy_;
  std::optional<std::string> report_path_;
  std::once_flag has_thread_;
  std::atomic<bool> has_news_ = false;

  std::timed_mutex mutex_;
  std::map<Queue, Follower> followers_;

  // Held while the layer's thread uses a queue, so that no one releases it meanwhile.
  std::recursive_timed_mutex in_driver_;
  bool is_exiting_ = false;
};

}  // namespace clpace::layer
