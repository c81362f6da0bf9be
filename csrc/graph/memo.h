#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "base/text.h"
#include "graph/tensor.h"

namespace clpace {

inline constexpr int64_t kElementsWorthAMemo = 1U << 14U;

// Every plan of a model asks about the same weights, so the answer for a large constant is kept
// while its storage lives. Borrowed storage has no owner, and is read each time.
template <typename Answer>
class ConstantMemo {
 public:
  using Question = Answer (*)(const Constant&);

  explicit ConstantMemo(Question question) : question_(question) {}

  Answer operator()(const Constant& constant) {
    const auto& [type, view, storage] = constant;
    if (element_count(view.shape) < kElementsWorthAMemo || storage.use_count() == 0) {
      return question_(constant);
    }
    const std::lock_guard lock(mutex_);
    if (known_.size() >= next_sweep_) sweep();
    Answers& answers = known_[storage];
    const Part part{storage.get(), type, view.shape, view.strides, view.offset};
    auto entry = answers.find(part);
    if (entry == answers.end()) entry = answers.emplace(part, question_(constant)).first;
    return entry->second;
  }

 private:
  using Part = std::tuple<const std::byte*, DType, Shape, std::vector<int64_t>, int64_t>;
  using Answers = std::map<Part, Answer>;

  void sweep() {
    for (auto entry = known_.begin(); entry != known_.end();) {
      entry = entry->first.expired() ? known_.erase(entry) : std::next(entry);
    }
    next_sweep_ = 2 * known_.size() + 64;
  }

  Question question_;
  std::mutex mutex_;
  std::map<std::weak_ptr<const std::byte>, Answers, std::owner_less<>> known_;
  size_t next_sweep_ = 0;
};

}  // namespace clpace
