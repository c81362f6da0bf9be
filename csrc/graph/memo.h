#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/text.h"
#include "graph/tensor.h"

namespace clpace {

// Every plan of a model asks about the same weights, so the answer for a large constant is kept
// while its storage lives. Borrowed storage has no owner, and is read each time.
template <typename Answer>
class ConstantMemo {
 public:
  using Question = Answer (*)(const Constant&);

  explicit ConstantMemo(Question question) : question_(question) {}

  Answer operator()(const Constant& constant) {
    constexpr int64_t kWorthKeeping = 1U << 14U;
    const auto& [type, view, storage] = constant;
    if (element_count(view.shape) < kWorthKeeping || storage.use_count() == 0) {
      return question_(constant);
    }
    const std::lock_guard lock(mutex_);
    if (known_.size() >= next_sweep_) sweep();
    Known& entry =
        known_[{storage.get(), cat(name_of(type), view.shape, view.strides, view.offset)}];
    if (entry.storage.expired()) entry = {storage, question_(constant)};
    return entry.answer;
  }

 private:
  struct Known {
    std::weak_ptr<const std::byte> storage;
    Answer answer;
  };

  void sweep() {
    for (auto entry = known_.begin(); entry != known_.end();) {
      entry = entry->second.storage.expired() ? known_.erase(entry) : std::next(entry);
    }
    next_sweep_ = 2 * known_.size() + 64;
  }

  Question question_;
  std::mutex mutex_;
  std::map<std::pair<const std::byte*, std::string>, Known> known_;
  size_t next_sweep_ = 0;
};

}  // namespace clpace
