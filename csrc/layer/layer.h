#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "layer/follower.h"
#include "layer/functions.h"

namespace clpace::layer {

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
  void before_release(Queue queue);
  // Whether the host may see a kernel's progress in a way that the layer cannot follow.
  std::atomic<bool> has_side_channel = false;

 private:
  Layer();
  Follower& follower_of(Queue queue);
  [[noreturn]] void look_after(const Driver& driver);
  void make_overdue_flushes(const Driver& driver);
  void write_report();

  FlushPolicy policy_;
  std::optional<std::string> report_path_;
  std::once_flag has_thread_;
  std::atomic<bool> has_news_ = false;

  std::mutex mutex_;
  std::map<Queue, Follower> followers_;

  // Held while the layer's thread uses a queue, so that no one releases it meanwhile.
  std::recursive_mutex in_driver_;
  bool is_exiting_ = false;
};

}  // namespace clpace::layer
