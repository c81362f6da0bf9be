#pragma once

#include <cstdint>

#include "base/json.h"
#include "flush/pacer.h"

namespace clpace::layer {

// What identifies a launch from one pass to the next. Handles do not: libraries make new ones.
using Fingerprint = uint64_t;
Fingerprint fingerprint_of(uint32_t rank, const size_t* global_size);

// Kernels that a program has enqueued between two waits, and may enqueue again.
class Sequence {
 public:
  explicit Sequence(std::vector<Fingerprint> kernels) : kernels_(std::move(kernels)) {}

  const std::vector<Fingerprint>& kernels() const { return kernels_; }
  // Null until the sequence has come often enough to be worth pacing.
  const Pacer* pacer() const { return pacer_ ? &*pacer_ : nullptr; }

  // After a pass with the program's own flushes. `other` is what another sequence taught.
  void record_unpaced(FlushPolicy policy, const Schedule& own_flushes, double time_us,
                      const std::optional<Lesson>& other);
  // After one with the pacer's. Returns the outcome of a search that has just ended.
  std::optional<Lesson> record_paced(const RunTrace& trace);

  Json report() const;

 private:
  // The latest times under one schedule.
  struct Times {
    void add(double time_us);
    Json median_us() const;

    std::array<double, 31> latest = {};
    size_t count = 0;
  };

  std::vector<Fingerprint> kernels_;
  int64_t passes_ = 0;
  Schedule own_flushes_;
  Times own_times_;
  Times paced_times_;
  std::optional<Pacer> pacer_;
};

}  // namespace clpace::layer
