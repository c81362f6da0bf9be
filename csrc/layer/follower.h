#pragma once

#include <deque>
#include <list>

#include "base/stopwatch.h"
#include "layer/sequence.h"

namespace clpace::layer {

// Follows one queue, and says where it is flushed. It calls no driver.
//
// A pass is the kernels from one wait to the next. While a pass repeats a paced sequence, the
// pacer's flushes take the place of the program's. A flush that someone could miss is always kept,
// and only the kernels after it are paced.
class Follower {
 public:
  explicit Follower(FlushPolicy policy) : policy_(policy) {}

  struct Launch {
    bool flush_first = false;
    bool is_last = false;  // If so, call after_last_launch.
  };
  Launch before_launch(Fingerprint kernel);
  void after_last_launch();
  // A command whose progress the host or another queue can see.
  void note_visible_command() { has_visible_command_ = true; }
  // Whether the program's flush goes to the driver.
  bool before_own_flush();
  void after_flush();
  // A call that flushes the queue by itself, as any blocking one does.
  void before_implicit_flush() { has_visible_command_ = owes_flush_ = false; }
  // Returns whether the pass was of a sequence that is paced.
  bool after_wait();
  // The pass teaches nothing, and is paced no further.
  void abandon_pass();

  // Whether the program's latest flush has been dropped, with none since.
  bool owes_flush() const { return owes_flush_; }
  // The same, where the caller will then make it.
  bool take_owed_flush();
  // The same, but only if nothing has been launched since the last call.
  bool take_overdue_flush();

  int64_t launches() const { return launches_; }
  Json report() const;

 private:
  int position() const { return static_cast<int>(pass_.size()); }
  void start_pass(Fingerprint first);
  Sequence* expected_sequence(Fingerprint first) const;
  bool take_scheduled_flush();
  Sequence& remember_pass();

  FlushPolicy policy_;
  std::list<Sequence> known_;      // The most recent first.
  std::deque<Sequence*> history_;  // Of the latest passes, likewise.
  std::optional<Lesson> lesson_;
  int64_t launches_ = 0;
  int64_t launches_at_last_check_ = 0;
  int64_t dropped_flushes_ = 0;
  int64_t added_flushes_ = 0;
  int64_t overdue_flushes_ = 0;

  std::vector<Fingerprint> pass_;
  Schedule own_flushes_;
  bool has_visible_command_ = false;  // Since the program's last flush.
  bool owes_flush_ = false;
  int64_t wary_waits_ = 0;  // For this many more, no flush is dropped.
  bool restarts_ = false;   // At the next kernel.

  // While the pass agrees with it.
  Sequence* paced_ = nullptr;
  bool was_paced_ = false;
  bool is_flushing_ = false;
  RunTrace trace_;
  Stopwatch watch_;
};

}  // namespace clpace::layer
