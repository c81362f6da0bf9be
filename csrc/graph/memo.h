#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <tuple>

#include "base/text.h"
#include "graph/coding.h"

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
    const auto& [type, view, storage, coding] = constant;
    // Not element_count, whose limit the bytes of a large tensor may pass.
    const int64_t count =
        std::accumulate(view.shape.begin(), view.shape.end(), int64_t{1}, std::multiplies<>());
    if (count < kElementsWorthAMemo || storage.use_count() == 0) return question_(constant);
    const Part part{storage.get(), type,        view.shape,
                    view.strides,  view.offset, coding ? key_of(*coding) : ""};
    const std::lock_guard lock(mutex_);
    if (known_.size() >= next_sweep_) sweep();
    Answers& answers = known_[storage];
    auto entry = answers.find(part);
    if (entry == answers.end()) entry = answers.emplace(part, question_(constant)).first;
    return entry->second;
  }

 private:
  using Part = std::tuple<const std::byte*, DType, std::vector<int64_t>, std::vector<int64_t>,
                          int64_t, std::string>;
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
