#include "runtime/selector.h"

#include <algorithm>

#include "graph/feeders.h"
#include "kernels/signature.h"

namespace clpace {
namespace {

// The estimates are no finer than this, and each further kernel takes a good part of a second to
// compile. So a kernel that the plan already has wins if it is estimated to be this close.
constexpr double kReuseMargin = 1.08;

// Tasks that differ only in their sizes compile to the same kernel.
std::string without_sizes(std::string signature) {
  for (size_t at = signature.find('['); at != std::string::npos; at = signature.find('[', at)) {
    signature.erase(at, signature.find(']', at) - at + 1);
  }
  return signature;
}

}  // namespace

Selector::Selector(const Target& target, const TuningTable& tuning)
    : target_(target),
      tuning_(tuning),
      forced_(split(environment("CLPACE_FORCE_VARIANT").value_or(""), ',')) {}

Selection Selector::select(const Task& task) {
  const std::vector<Choice> choices = choices_for(task, target_);
  const auto selected = [&](const Choice& choice, bool tuned) {
    return Selection{choice, tuned, choice.write(task, target_)};
  };
  for (const std::string& part : forced_) {
    for (const Choice& choice : choices) {
      if (contains(choice.name(), part)) return selected(choice, false);
    }
  }
  if (const Choice* tuned = tuning_.find(task, target_, choices)) return selected(*tuned, true);

  const std::string kind = without_sizes(signature_of(task, target_));
  for (const Choice& choice : choices) {
    if (choice.cost > kReuseMargin * choices.front().cost) break;
    if (kernels_in_use_.count(kind + choice.name()) > 0) return selected(choice, false);
  }
  kernels_in_use_.insert(kind + choices.front().name());
  return selected(choices.front(), false);
}

bool Selector::joins(const Task& joined) const {
  if (std::find(forced_.begin(), forced_.end(), "feeders") != forced_.end()) return true;
  const auto is_tuned = [&](const Task& task) {
    return tuning_.has(signature_of(task, target_)) &&
           tuning_.find(task, target_, choices_for(task, target_)) != nullptr;
  };
  if (is_tuned(joined)) return true;
  // The tuner lists a fusion only if it beat its parts. On a CPU, launches cost too little.
  const auto [feeder, pointwise] = parts_of(joined);
  if (is_tuned(pointwise) || target_.device.type == cl::DeviceFacts::Type::kCpu) return false;
  const auto cost = [&](const Task& task) { return choices_for(task, target_).front().cost; };
  return cost(joined) < cost(feeder) + cost(pointwise);
}

}  // namespace clpace
