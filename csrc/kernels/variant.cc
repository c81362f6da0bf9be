#include "kernels/variant.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace clpace {
namespace {

// Spilled registers make a kernel many times slower, and the more so the more there are.
double handicap_of(const Footprint& needs, const Family& family) {
  const double excess =
      std::max({1.0 * needs.registers / family.registers, 1.0 * needs.sums / family.sums,
                1.0 * needs.group_size / family.group_size});
  return excess > 1 ? 100 * std::pow(excess, 4) : 1;
}

const std::vector<Variant>& all_variants() {
  static const auto& variants = *new std::vector<Variant>{map_variant(),
                                                          pad_variant(),
                                                          gather_variant(),
                                                          scatter_variant(),
                                                          merge_variant(),
                                                          suppress_variant(),
                                                          warp_variant(),
                                                          resample_variant(),
                                                          pool_variant(),
                                                          depthwise_variant(),
                                                          half_sums_depthwise_variant(),
                                                          patch_variant(),
                                                          reduce_variant(),
                                                          normalize_variant(),
                                                          attention_variant(),
                                                          decoding_variant(),
                                                          flash_tiles_variant(),
                                                          flash_mma_variant(),
                                                          product_norm_variant(),
                                                          recurrence_variant(),
                                                          direct_conv_variant(),
                                                          image_conv_variant(),
                                                          half_products_conv_variant(),
                                                          half_sums_conv_variant(),
                                                          integer_conv_variant(),
                                                          tiled_conv_variant(),
                                                          winograd_conv_variant(),
                                                          tensor_core_conv_variant(),
                                                          pipelined_conv_variant(),
                                                          tensor_pipeline_conv_variant(),
                                                          matvec_variant()};
  return variants;
}

// The other variants would take a block for its last stage.
const std::vector<Variant>& variants_for(const Task& task) {
  static const auto& for_blocks = *new std::vector<Variant>{block_variant()};
  return task.is_block() ? for_blocks : all_variants();
}

}  // namespace

std::string Choice::name() const {
  std::string text(variant->name);
  for (size_t i = 0; i < variant->parameter_names.size(); ++i) {
    text += cat(' ', variant->parameter_names[i], '=', parameters[i]);
  }
  return text;
}

std::vector<Choice> choices_for(const Task& task, const Target& target) {
  const PresentSizes present;
  std::vector<Choice> choices;
  for (const Variant& variant : variants_for(task))
    variant.offer(variant, task, target.of(task), choices);
  require(!choices.empty(), "no kernel fits ", target.device.name);
  for (Choice& choice : choices) choice.cost *= handicap_of(choice.footprint, target.device.family);
  double best = INFINITY;
  for (const Choice& choice : choices) {
    if (!choice.awaits_tuning) best = std::min(best, choice.cost);
  }
  for (Choice& choice : choices) choice.cost += choice.awaits_tuning ? best : 0;
  std::stable_sort(choices.begin(), choices.end(),
                   [](const Choice& a, const Choice& b) { return a.cost < b.cost; });
  return choices;
}

std::optional<Choice> choice_named(const Task& task, const Target& target,
                                   const std::string& name) {
  const PresentSizes present;
  std::vector<Choice> choices;
  for (const Variant& variant : variants_for(task)) {
    if (starts_with(name, variant.name)) variant.offer(variant, task, target.of(task), choices);
  }
  const Choice* choice = find_choice(choices, name);
  return choice != nullptr ? std::optional(*choice) : std::nullopt;
}

bool Choice::suits(const Task& task, const Target& target) const {
  if (variant->fits_any_size) return true;
  std::vector<Choice> offered;
  variant->offer(*variant, task, target.of(task), offered);
  return std::any_of(offered.begin(), offered.end(),
                     [&](const Choice& other) { return other.parameters == parameters; });
}

const Choice* find_choice(const std::vector<Choice>& choices, const std::string& name) {
  // A product has thousands of choices, and their numbers are cheaper to compare than their names.
  std::vector<int64_t> numbers;
  for (const std::string& word : split(name, ' ')) {
    if (const auto number = parse_integer(word.substr(word.find('=') + 1)))
      numbers.push_back(*number);
  }
  const auto match = std::find_if(choices.begin(), choices.end(), [&](const Choice& choice) {
    return numbers.size() == choice.variant->parameter_names.size() &&
           std::equal(numbers.begin(), numbers.end(), choice.parameters.begin()) &&
           choice.name() == name;
  });
  return match != choices.end() ? &*match : nullptr;
}

void offer_group_sizes(Choice choice, const Target& target, std::vector<Choice>& choices) {
  for (const int size : {128, 64, 256, 32, 8, 1}) {
    choice.parameters[0] = choice.footprint.group_size = size;
    if (size <= target.device.max_group_size) choices.push_back(choice);
    choice.cost *= 1.05;
  }
}

// On a GPU where staging is slow, tuning may still find a gain.
double local_memory_handicap(const DeviceFacts& device) {
  if (device.type == DeviceFacts::Type::kCpu) return 1e6;
  return device.fast_local_memory && !device.family.has(Family::kCostlyBarriers) ? 1 : 3;
}

}  // namespace clpace
