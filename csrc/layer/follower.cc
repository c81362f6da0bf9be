#include "layer/follower.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace clpace::layer {
namespace {

constexpr size_t kMostSequences = 64;
constexpr size_t kLongestPass = 16384;

}  // namespace

Follower::Launch Follower::before_launch(Fingerprint kernel) {
  ++launches_;
  if (restarts_ || pass_.empty()) start_pass(kernel);
  const size_t place = pass_.size();
  if (paced_ != nullptr &&
      (place == paced_->kernels().size() || paced_->kernels()[place] != kernel)) {
    paced_ = nullptr;
  }
  Launch launch;
  if (paced_ == nullptr) {
    launch.flush_first = take_owed_flush();
  } else {
    // Not right after the kernel before: Rusticl 22's clFinish returns early if nothing is
    // unflushed.
    launch = {take_scheduled_flush(), place + 1 == paced_->kernels().size()};
    if (launch.flush_first) ++added_flushes_;
  }
  if (place <= kLongestPass) pass_.push_back(kernel);
  return launch;
}

void Follower::start_pass(Fingerprint first) {
  pass_.clear();
  own_flushes_.clear();
  trace_.batches.clear();
  restarts_ = false;
  Sequence* expected = expected_sequence(first);
  was_paced_ = expected != nullptr && expected->pacer() != nullptr;
  paced_ = was_paced_ ? expected : nullptr;
  watch_.lap_us();
}

// The one that came after the longest stretch of passes like the latest.
Sequence* Follower::expected_sequence(Fingerprint first) const {
  constexpr size_t kLongestMatch = 16;
  Sequence* expected = nullptr;
  size_t longest = 0;
  for (size_t age = 0; age < history_.size() && longest < kLongestMatch; ++age) {
    if (history_[age]->kernels().front() != first) continue;
    size_t match = 1;
    while (age + match < history_.size() && history_[age + match] == history_[match - 1]) ++match;
    if (match <= longest) continue;
    longest = match;
    expected = history_[age];
  }
  return expected;
}

bool Follower::take_scheduled_flush() {
  const Schedule& schedule = paced_->pacer()->next();
  const size_t done = trace_.batches.size();
  if (done == schedule.size() || schedule[done] != position()) return false;
  trace_.batches.push_back({position(), watch_.lap_us()});
  is_flushing_ = true;
  owes_flush_ = false;
  return true;
}

void Follower::after_flush() {
  if (std::exchange(is_flushing_, false) && !trace_.batches.empty()) {
    trace_.batches.back().flush_us = watch_.lap_us();
  }
}

void Follower::after_last_launch() {
  if (paced_ != nullptr) trace_.batches.push_back({position(), watch_.lap_us()});
}

bool Follower::before_own_flush() {
  if (std::exchange(has_visible_command_, false) || wary_waits_ > 0) restarts_ = true;
  if (position() > (own_flushes_.empty() ? 0 : own_flushes_.back())) {
    own_flushes_.push_back(position());
  }
  const bool expects_more =
      paced_ != nullptr && !restarts_ && pass_.size() < paced_->kernels().size();
  owes_flush_ = expects_more && !take_scheduled_flush();
  if (owes_flush_) ++dropped_flushes_;
  return !owes_flush_;
}

bool Follower::after_wait() {
  if (wary_waits_ > 0) --wary_waits_;
  const Pacer* pacer = nullptr;
  if (pass_.size() > 1 && pass_.size() <= kLongestPass) {
    trace_.wait_us = watch_.lap_us();
    Sequence& sequence = remember_pass();
    if (!was_paced_) {
      if (!own_flushes_.empty() && own_flushes_.back() == position()) own_flushes_.pop_back();
      sequence.record_unpaced(policy_, own_flushes_, trace_.wait_us, lesson_);
    }
    pacer = sequence.pacer();
    if (paced_ == &sequence && trace_.batches.size() == pacer->next().size() + 1) {
      if (std::optional<Lesson> lesson = sequence.record_paced(trace_)) lesson_ = std::move(lesson);
    }
  }
  abandon_pass();
  return pacer != nullptr;
}

Sequence& Follower::remember_pass() {
  auto found = std::find_if(known_.begin(), known_.end(),
                            [&](const Sequence& one) { return one.kernels() == pass_; });
  if (found == known_.end()) found = known_.emplace(known_.end(), pass_);
  known_.splice(known_.begin(), known_, found);
  history_.push_front(&known_.front());
  // A sequence that is forgotten has left the history before.
  if (history_.size() > kMostSequences) history_.pop_back();
  if (known_.size() > kMostSequences) {
    if (paced_ == &known_.back()) paced_ = nullptr;
    known_.pop_back();
  }
  return known_.front();
}

void Follower::abandon_pass() {
  pass_.clear();
  own_flushes_.clear();
  paced_ = nullptr;
}

bool Follower::take_owed_flush() { return std::exchange(owes_flush_, false); }

bool Follower::take_overdue_flush() {
  const bool is_idle = std::exchange(launches_at_last_check_, launches_) == launches_;
  if (!is_idle || !take_owed_flush()) return false;
  // The host may only have stalled, so the program gets its own flushes for a while, not for ever.
  wary_waits_ = static_cast<int64_t>(uint64_t{8} << std::min<uint64_t>(3 * ++overdue_flushes_, 48));
  paced_ = nullptr;
  return true;
}

Json Follower::report() const {
  Json sequences = Json::array();
  for (const Sequence& sequence : known_) {
    if (sequence.pacer() != nullptr) sequences.push_back(sequence.report());
  }
  return {{"launches", launches_},
          {"dropped_flushes", dropped_flushes_},
          {"added_flushes", added_flushes_},
          {"overdue_flushes", overdue_flushes_},
          {"sequences", sequences}};
}

}  // namespace clpace::layer
