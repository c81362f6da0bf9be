// How Selector picks the kernels of a graph that it has compiled before, for other sizes.
#include <algorithm>

#include "base/text.h"
#include "compiler/selector.h"

namespace clpace {
namespace {

using ChosenBy = Launch::ChosenBy;

// A further kernel costs a build and perhaps another copy of the weights, so it must be estimated
// to be this many times faster.
constexpr double kGainWorthABuild = 2;
// A tuning holds for sizes up to this many times larger or smaller.
constexpr double kReachOfTuning = 4;

}  // namespace

Selection Selector::select_again(const Task& task, const std::string& signature) {
  Repertoire::Site& site = options_.repertoire->site_of(task, signature);
  // The driver has objected to what the site had.
  if (options_.restrictions.count(signature) > 0) site.by_scale.clear();
  const int scale = scale_of(task);
  const bool is_new_scale = site.weighed.insert(scale).second;
  const Repertoire::Entry* entry = fitting_entry(task, site);
  if (entry == nullptr) {
    Selection selection = select_afresh(task, signature);
    site.add({selection.choice, selection.chosen_by, scale});
    return selection;
  }
  if (entry->chosen_by == ChosenBy::kFallback) return portable_selection(task, target_);
  if (is_new_scale && entry->chosen_by != ChosenBy::kForce)
    wish_for_better(task, signature, site, *entry);
  return {entry->choice, entry->chosen_by, entry->choice.write(task, target_)};
}

const Repertoire::Entry* Selector::fitting_entry(const Task& task,
                                                 const Repertoire::Site& site) const {
  const PresentSizes present;
  for (const Repertoire::Entry* entry : site.nearest_first(scale_of(task))) {
    if (entry->chosen_by == ChosenBy::kFallback || entry->choice.suits(task, target_)) return entry;
  }
  return nullptr;
}

void Selector::wish_for_better(const Task& task, const std::string& signature,
                               Repertoire::Site& site, const Repertoire::Entry& in_use) {
  const PresentSizes present_sizes;
  std::vector<Choice>& choices = listed_[site.kind + signature];
  if (choices.empty()) choices = allowed_choices(task, signature);
  const auto present = std::find_if(choices.begin(), choices.end(), [&](const Choice& it) {
    return it.variant == in_use.choice.variant && it.parameters == in_use.choice.parameters;
  });
  const auto wish = [&](const Choice& choice, ChosenBy chosen_by) {
    options_.repertoire->wishes.push_back(
        {&site, {choice, chosen_by, scale_of(task)}, choice.write(task, target_).source});
  };
  if (const Choice* tuned = carried_tuning(signature, choices)) {
    if (tuned - choices.data() != present - choices.begin()) wish(*tuned, ChosenBy::kEarlierTuning);
    return;
  }
  if (choices.empty()) return;
  const Choice best = likely_choices(task, choices).front();
  // One that is no longer offered is made for other sizes. That matters little if these are
  // smaller.
  const bool is_much_slower = present == choices.end()
                                  ? scale_of(task) > in_use.scale
                                  : present->cost > kGainWorthABuild * best.cost;
  if (is_much_slower) wish(best, ChosenBy::kEstimate);
}

const Choice* Selector::carried_tuning(const std::string& signature,
                                       const std::vector<Choice>& choices) const {
  const OpenSignature own(signature);
  // The entries are sorted, and those of this kind of task begin alike.
  const std::string start = signature.substr(0, signature.find('['));
  const Choice* nearest = nullptr;
  double least = kReachOfTuning;
  for (auto entry = tuning_.entries.lower_bound(start);
       entry != tuning_.entries.end() && starts_with(entry->first, start); ++entry) {
    const OpenSignature other(entry->first);
    if (other.rest != own.rest || other.sizes.size() != own.sizes.size()) continue;
    const double distance = own.distance_to(other);
    const Choice* choice = distance <= least ? find_choice(choices, entry->second.choice) : nullptr;
    if (choice == nullptr) continue;
    nearest = choice;
    least = distance;
  }
  return nearest;
}

}  // namespace clpace
