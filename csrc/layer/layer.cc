#include "layer/layer.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "layer/report_file.h"

namespace clpace::layer {
namespace {

constexpr size_t kMostQueues = 256;
constexpr std::chrono::milliseconds kPatience(250);

Layer* current = nullptr;

void warn(std::string_view problem) { Log{LogLevel::kWarning}(LogLevel::kWarning, problem); }

// A new thread starts with its maker's mask. The program's signals must reach its own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace

Layer& Layer::instance() {
  [[maybe_unused]] static const bool is_started = [] {
    current = new Layer();
    pthread_atfork(nullptr, nullptr, [] { current = new Layer(); });
    return std::atexit([] { current->at_exit(); }) == 0;
  }();
  return *current;
}

Layer::Layer() : report_path_(environment("CLPACE_PACE_REPORT")) {
  try {
    policy_ = parse_flush_policy(environment("CLPACE_PACE_FLUSH").value_or(policy_.name()));
  } catch (const Error& error) {
    warn(cat("ignoring CLPACE_PACE_FLUSH: ", error.what()));
  }
}

// A follower outlives its queue, since nothing says which release is the last.
Follower& Layer::follower_of(Queue queue) {
  if (const auto found = followers_.find(queue); found != followers_.end()) return found->second;
  if (followers_.size() >= kMostQueues) {
    const auto worth = [](const auto& entry) {
      return std::pair(entry.second.owes_flush(), entry.second.launches());
    };
    const auto least = std::min_element(followers_.begin(), followers_.end(),
                                        [&](auto& a, auto& b) { return worth(a) < worth(b); });
    if (!least->second.owes_flush()) followers_.erase(least);
  }
  return followers_.try_emplace(queue, policy_).first->second;
}

int32_t Layer::flush(const Driver& driver, Queue queue) {
  const int32_t status = driver.clFlush(queue);
  follow(queue, [](Follower& follower) { follower.after_flush(); });
  return status;
}

void Layer::after_wait(const Driver& driver, Queue queue) {
  if (!follow(queue, [](Follower& follower) { return follower.after_wait(); })) return;
  has_news_ = true;
  std::call_once(has_thread_, [&] {
    const SignalsBlocked blocked;
    try {
      std::thread([this, &driver] { look_after(driver); }).detach();
    } catch (const std::system_error&) {
      has_side_channel = true;  // No flush is dropped with no one to make up for it.
    }
  });
}

void Layer::make_owed_flush(const Driver& driver, Queue queue) {
  driver.clFlush(queue);
  // Rusticl 22's clFinish waits only if something is unflushed.
  if (const auto mark = driver.clEnqueueMarkerWithWaitList) mark(queue, 0, nullptr, nullptr);
}

void Layer::before_last_use(Queue queue) {
  const std::lock_guard lock(in_driver_);
  follow(queue, [](Follower& follower) { follower.before_implicit_flush(); });
}

void Layer::look_after(const Driver& driver) {
  const SeenCall own_calls;
  for (uint64_t turn = 0;; ++turn) {
    std::this_thread::sleep_for(kPatience);
    const std::lock_guard lock(in_driver_);
    if (is_exiting_) continue;
    make_overdue_flushes(driver);
    // The program may end by a signal, or in _exit.
    if (turn % 4 == 0 && has_news_.exchange(false)) write_report();
  }
}

// A program that goes quiet after a dropped flush may be watching memory that it has no right to.
void Layer::make_overdue_flushes(const Driver& driver) {
  std::vector<Queue> overdue;
  {
    const std::lock_guard lock(mutex_);
    for (auto& [queue, follower] : followers_) {
      if (follower.take_overdue_flush()) overdue.push_back(queue);
    }
  }
  for (Queue queue : overdue) make_owed_flush(driver, queue);
}

// A signal handler may exit while its thread holds a lock, so no lock is awaited for long.
void Layer::at_exit() {
  const std::unique_lock lock(in_driver_, 4 * kPatience);
  if (!lock) return;
  is_exiting_ = true;
  write_report();
}

void Layer::write_report() try {
  if (!report_path_) return;
  Json queues = Json::array();
  {
    const std::unique_lock lock(mutex_, 4 * kPatience);
    if (!lock) return;
    for (const auto& [queue, follower] : followers_) {
      if (follower.launches() > 0) queues.push_back(follower.report());
    }
  }
  if (!queues.empty()) update_report_file(*report_path_, queues);
} catch (const Error& error) {
  warn(error.what());
}

}  // namespace clpace::layer
