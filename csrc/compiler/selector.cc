#include "compiler/selector.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "kernels/signature.h"
#include "lowering/producer_fusion.h"

namespace clpace {
namespace {

using ChosenBy = Launch::ChosenBy;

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

// Keeps the choices that pass the test, unless none does.
template <typename Test>
void prefer(std::vector<Choice>& choices, const Test& test) {
  const auto end = std::stable_partition(choices.begin(), choices.end(), test);
  if (end != choices.begin()) choices.erase(end, choices.end());
}

// Variants offer their smallest groups only to a device that needs them.
DeviceFacts restricted(DeviceFacts device, const Restriction& restriction) {
  device.max_group_size = std::clamp(restriction.group_size, 1, device.max_group_size);
  return device;
}

}  // namespace

Selection portable_selection(const Task& task, const Target& target) {
  DeviceFacts weak = target.device.at_its_plainest();
  // Only a trial asks this of a block. One that fails in a model is taken apart.
  if (task.is_block()) weak.local_memory_bytes = target.device.local_memory_bytes;
  const Target weak_target{weak, target.precision};
  const Choice choice = choices_for(task, weak_target).front();
  return {choice, ChosenBy::kFallback, choice.write(task, weak_target)};
}

Selection Selector::select(const Task& task) {
  const std::string signature = signature_of(task, target_);
  if (options_.is_draft) return select_for_draft(task, signature);
  if (options_.repertoire == nullptr) return select_afresh(task, signature);
  Selection selection = select_again(task, signature);
  keep_answer(selection.choice.suits(task, target_));
  return selection;
}

Selection Selector::select_afresh(const Task& task, const std::string& signature) {
  const auto selected = [&](const Choice& choice, ChosenBy chosen_by) {
    return Selection{choice, chosen_by, choice.write(task, target_)};
  };

  if (!options_.forced.empty() || (options_.repertoire && !tuning_.entries.empty())) {
    const std::vector<Choice> choices = allowed_choices(task, signature);
    for (const std::string& part : options_.forced) {
      for (const Choice& choice : choices) {
        if (contains(choice.name(), part)) return selected(choice, ChosenBy::kForce);
      }
    }
    if (const Choice* carried = options_.repertoire ? carried_tuning(signature, choices) : nullptr)
      return selected(*carried, ChosenBy::kEarlierTuning);
  }
  const std::optional<Choice> tuned = tuned_choice(task, signature);
  if (!tuned) return select_by_estimate(task, signature);
  // A measurement of the kernel as it once was still beats an estimate.
  Selection selection = selected(*tuned, ChosenBy::kTuning);
  if (digest(selection.call.source) != tuning_.entries.at(signature).source) {
    selection.chosen_by = ChosenBy::kEarlierTuning;
  }
  return selection;
}

Selection Selector::select_by_estimate(const Task& task, const std::string& signature) {
  const std::string kind = without_sizes(signature);
  const auto selected = [&](const Choice& choice) {
    kernels_in_use_.insert(kind + choice.name());
    return Selection{choice, ChosenBy::kEstimate, choice.write(task, target_)};
  };
  const auto earlier = tuning_.estimates.find(signature);
  if (earlier != tuning_.estimates.end() && !options_.repertoire) {
    if (const auto choice = allowed_choice(task, signature, earlier->second))
      return selected(*choice);
  }

  const std::vector<Choice> choices = likely_choices(task, allowed_choices(task, signature));
  if (choices.empty()) return portable_selection(task, target_);
  for (const Choice& choice : choices) {
    if (choice.cost > kReuseMargin * choices.front().cost) break;
    if (kernels_in_use_.count(kind + choice.name()) > 0) return selected(choice);
  }
  return selected(choices.front());
}

// Drivers take their time over unrolled tiles, and over each further kernel.
Selection Selector::select_for_draft(const Task& task, const std::string& signature) {
  constexpr int kMostSums = 8;
  const Restriction restriction = restriction_on(signature);
  DeviceFacts plain = target_.device.at_its_plainest();
  plain.max_group_size = restricted(target_.device, restriction).max_group_size;
  const Target target{plain, target_.precision};
  const std::string kind = without_sizes(signature);

  std::vector<Choice> choices = choices_for(task, target);
  prefer(choices, [&](const Choice& choice) { return allows(choice, restriction); });
  prefer(choices, [](const Choice& choice) { return choice.footprint.sums <= kMostSums; });
  prefer(choices, [&](const Choice& it) { return kernels_in_use_.count(kind + it.name()) > 0; });
  const Choice& choice = choices.front();
  if (!allows(choice, restriction)) return portable_selection(task, target_);
  kernels_in_use_.insert(kind + choice.name());
  return {choice, ChosenBy::kEstimate, choice.write(task, target)};
}

bool Selector::joins(const Task& joined) const {
  if (options_.is_draft) return false;
  if (options_.repertoire == nullptr) return should_join(joined);
  const PresentSizes present;
  const std::string signature = signature_of(joined, target_);
  std::optional<bool>& joins = options_.repertoire->site_of(joined, signature).joins;
  if (!joins || options_.restrictions.count(signature) > 0) joins = should_join(joined);
  return *joins;
}

bool Selector::extends_cache(const Task& joined) const {
  if (options_.is_draft || options_.avoided.count("decoding") > 0) return false;
  if (options_.forces("decoding")) return true;
  const Restriction restriction = restriction_on(signature_of(joined, target_));
  return target_.device.type != DeviceFacts::Type::kCpu && restriction.failed_variant.empty();
}

bool Selector::should_join(const Task& joined) const {
  if (options_.avoided.count("prologues") > 0) return false;
  const bool is_norm = joined.as<op::Normalize>() != nullptr;
  if (is_norm && options_.avoided.count("product_norm") > 0) return false;
  if (is_norm && options_.forces("product_norm")) return true;
  if (follows_norm(joined) && options_.avoided.count("matvec") > 0) return false;
  if (follows_norm(joined) && options_.forces("matvec")) return true;
  if (options_.forces("prologues") || options_.forces("feeders")) return true;
  const auto is_tuned = [&](const Task& task) {
    return tuned_choice(task, signature_of(task, target_)).has_value();
  };
  if (is_tuned(joined)) return true;
  // The tuner lists a fusion only if it beat its parts. On a CPU, launches cost too little.
  const auto [producer, pointwise] = parts_of(joined);
  if (is_tuned(pointwise) || target_.device.type == DeviceFacts::Type::kCpu) return false;
  // An open plan keeps this decision at all lengths, and with many rows the norm is better apart.
  if (is_norm && options_.repertoire != nullptr) return false;
  // Once the driver has objected to the fusion, its parts are the next best.
  if (options_.restrictions.count(signature_of(joined, target_)) > 0) return false;
  const auto cost = [&](const Task& task) {
    return likely_choices(task, choices_for(task, target_)).front().cost;
  };
  return cost(joined) < cost(producer) + cost(pointwise);
}

Restriction Selector::restriction_on(const std::string& signature) const {
  const auto found = options_.restrictions.find(signature);
  return found != options_.restrictions.end() ? found->second : Restriction();
}

std::vector<Choice> Selector::allowed_choices(const Task& task,
                                              const std::string& signature) const {
  const Restriction restriction = restriction_on(signature);
  if (restriction.portable) return {};
  std::vector<Choice> choices =
      choices_for(task, {restricted(target_.device, restriction), target_.precision});
  const auto is_ruled_out = [&](const Choice& choice) { return !allows(choice, restriction); };
  choices.erase(std::remove_if(choices.begin(), choices.end(), is_ruled_out), choices.end());
  return choices;
}

std::optional<Choice> Selector::allowed_choice(const Task& task, const std::string& signature,
                                               const std::string& name) const {
  const Restriction restriction = restriction_on(signature);
  const std::optional<Choice> choice =
      choice_named(task, {restricted(target_.device, restriction), target_.precision}, name);
  return choice && allows(*choice, restriction) ? choice : std::nullopt;
}

bool Selector::allows(const Choice& choice, const Restriction& restriction) const {
  return !restriction.portable && choice.footprint.group_size <= restriction.group_size &&
         choice.variant->name != restriction.failed_variant &&
         options_.avoided.count(choice.variant->name) == 0;
}

std::vector<Choice> Selector::likely_choices(const Task& task, std::vector<Choice> choices) const {
  const int registers = restriction_on(signature_of(task, target_)).registers;
  prefer(choices, [&](const Choice& choice) { return choice.footprint.registers <= registers; });
  // A prologue costs more than the products do, and only other variants share it within a group.
  if (task.prologue.empty())
    prefer(choices, [](const Choice& choice) { return choice.variant->is_preferred; });
  return choices;
}

std::optional<Choice> Selector::tuned_choice(const Task& task, const std::string& signature) const {
  if (!tuning_.has(signature)) return std::nullopt;
  return allowed_choice(task, signature, tuning_.entries.at(signature).choice);
}

}  // namespace clpace
