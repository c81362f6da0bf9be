#include "compiler/selector.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "kernels/signature.h"
#include "lowering/producer_fusion.h"

namespace clpace {
namespace {

// The estimates are no finer than this, and each further kernel takes a good part of a second to
// compile. So a kernel that the program already has wins if it is estimated to be this close.
constexpr double kReuseMargin = 1.08;

// Tasks that differ only in their sizes compile to the same kernel.
std::string without_sizes(std::string signature) {
  for (size_t at = signature.find('['); at != std::string::npos; at = signature.find('[', at)) {
    signature.erase(at, signature.find(']', at) - at + 1);
  }
  return signature;
}

}  // namespace

Selection portable_selection(const Task& task, const Target& target) {
  DeviceFacts weak = target.device;
  weak.max_group_size = std::min(weak.max_group_size, 8);
  weak.local_memory_bytes = weak.max_image_texels = weak.prefetch_bytes = 0;
  weak.half_arithmetic = weak.tensor_cores = false;
  const Choice choice = choices_for(task, {weak, target.half}).front();
  return {choice, Launch::ChosenBy::kFallback, choice.write(task, {weak, target.half})};
}

Selection Selector::select(const Task& task) {
  using ChosenBy = Launch::ChosenBy;
  const std::string signature = signature_of(task, target_);
  if (options_.refused.count(signature) > 0) return portable_selection(task, target_);
  const std::vector<Choice> choices = choices_for(task, target_);
  const auto selected = [&](const Choice& choice, ChosenBy chosen_by) {
    return Selection{choice, chosen_by, choice.write(task, target_)};
  };

  for (const std::string& part : options_.forced) {
    for (const Choice& choice : choices) {
      if (contains(choice.name(), part)) return selected(choice, ChosenBy::kForce);
    }
  }
  if (const Choice* tuned = tuned_choice(signature, choices)) {
    // A measurement of the kernel as it once was still beats an estimate.
    Selection selection = selected(*tuned, ChosenBy::kTuning);
    if (digest(selection.call.source) != tuning_.entries.at(signature).source) {
      selection.chosen_by = ChosenBy::kEarlierTuning;
    }
    return selection;
  }

  const std::string kind = without_sizes(signature);
  for (const Choice& choice : choices) {
    if (choice.cost > kReuseMargin * choices.front().cost) break;
    if (kernels_in_use_.count(kind + choice.name()) > 0)
      return selected(choice, ChosenBy::kEstimate);
  }
  kernels_in_use_.insert(kind + choices.front().name());
  return selected(choices.front(), ChosenBy::kEstimate);
}

const Choice* Selector::tuned_choice(const std::string& signature,
                                     const std::vector<Choice>& choices) const {
  const auto entry = tuning_.entries.find(signature);
  return entry != tuning_.entries.end() ? find_choice(choices, entry->second.choice) : nullptr;
}

bool Selector::joins(const Task& joined) const {
  for (const std::string& part : options_.forced) {
    if (part == "prologues" || part == "feeders") return true;
  }
  const auto is_tuned = [&](const Task& task) {
    const std::string signature = signature_of(task, target_);
    return tuning_.has(signature) && tuned_choice(signature, choices_for(task, target_)) != nullptr;
  };
  if (is_tuned(joined)) return true;
  // The tuner lists a fusion only if it beat its parts. On a CPU, launches cost too little.
  const auto [producer, pointwise] = parts_of(joined);
  if (is_tuned(pointwise) || target_.device.type == DeviceFacts::Type::kCpu) return false;
  const auto cost = [&](const Task& task) { return choices_for(task, target_).front().cost; };
  return cost(joined) < cost(producer) + cost(pointwise);
}

}  // namespace clpace
