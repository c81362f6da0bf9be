#include "layer/sequence.h"

#include <nlohmann/json.hpp>

#include "flush/documents.h"
#include "flush/statistics.h"

namespace clpace::layer {
namespace {

constexpr int kPassesBeforePacing = 4;

}  // namespace

Fingerprint fingerprint_of(uint32_t rank, const size_t* global_size) {
  constexpr Fingerprint kOddMultiplier = 0x9e3779b97f4a7c15;
  Fingerprint fingerprint = rank;
  // The driver refuses any other rank, without reading the sizes.
  if (global_size == nullptr || rank > 3) return fingerprint;
  for (uint32_t i = 0; i < rank; ++i) fingerprint = fingerprint * kOddMultiplier + global_size[i];
  return fingerprint;
}

void Sequence::Times::add(double time_us) { latest[count++ % latest.size()] = time_us; }

Json Sequence::Times::median_us() const {
  std::vector<double> times(latest.begin(), latest.begin() + std::min(count, latest.size()));
  return times.empty() ? Json() : Json(median(times));
}

void Sequence::record_unpaced(FlushPolicy policy, const Schedule& own_flushes, double time_us,
                              const std::optional<Lesson>& other) {
  // The first pass pays for the driver's lazy set-up.
  if (++passes_ > 1) own_times_.add(time_us);
  if (pacer_) return;
  own_flushes_ = own_flushes;
  if (passes_ >= kPassesBeforePacing) {
    pacer_.emplace(policy, static_cast<int>(kernels_.size()), own_flushes);
    if (other) pacer_->inherit(*other);
  }
}

std::optional<Lesson> Sequence::record_paced(const RunTrace& trace) {
  if (!pacer_) return std::nullopt;
  ++passes_;
  if (pacer_->next() == own_flushes_) own_times_.add(trace.paced_us());
  if (pacer_->settled()) {
    paced_times_.add(trace.paced_us());
  } else {
    paced_times_ = {};
  }
  return pacer_->record(trace) ? pacer_->lesson() : std::nullopt;
}

Json Sequence::report() const {
  const Json own_us = own_times_.median_us();
  const Json paced_us = paced_times_.median_us();
  const bool has_both = !own_us.is_null() && !paced_us.is_null();
  return {{"kernels", kernels_.size()},
          {"passes", passes_},
          {"own_flush_after", own_flushes_},
          {"schedule", pacer_ ? schedule_report(*pacer_) : Json()},
          {"own_us", own_us},
          {"paced_us", paced_us},
          {"gain", has_both ? Json(1 - paced_us.get<double>() / own_us.get<double>()) : Json()}};
}

}  // namespace clpace::layer
