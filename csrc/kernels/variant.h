#pragma once

#include "device/facts.h"
#include "kernels/arguments.h"
#include "kernels/effort.h"
#include "lowering/task.h"

namespace clpace {

enum class Precision { kFp32, kFp16, kFp16Fast };
inline constexpr std::array kPrecisionNames = {"fp32", "fp16", "fp16-fast"};
inline const char* name_of(Precision precision) {
  return kPrecisionNames[static_cast<size_t>(precision)];
}

// What a kernel is chosen for.
struct Target {
  const DeviceFacts& device;
  Precision precision;
  Openness openness = Openness::kNone;

  // Whether tensors may be kept, and products formed, in half precision.
  bool half() const { return precision != Precision::kFp32; }
  // Of activations, and of the weights of products.
  DType float_type() const { return half() ? DType::kF16 : DType::kF32; }
  Target of(const Task& task) const {
    return {device, task.needs_fp32 ? Precision::kFp32 : precision, task.openness};
  }
};

// The steps of a quantized tensor would overflow a half, and nothing has vouched for weights that
// lie in memory as floats.
inline bool may_sum_in_half(const Task& task, const Target& target) {
  const Operand& weights = task.inputs[1];
  return target.precision == Precision::kFp16Fast && target.device.half_arithmetic &&
         !is_quantized(task) && (weights.constant || weights.format.type == DType::kF16);
}

// What a kernel needs in order to run without spilling registers to memory.
struct Footprint {
  int group_size = 1;
  // For one item.
  int registers = 32;
  int sums = 4;
};

struct Choice;
struct Product;
using Parameters = std::array<int, 8>;

// One way to run a kind of task.
struct Variant {
  std::string_view name;
  std::vector<std::string_view> parameter_names;
  // Adds each parameter set that is valid for the task and the target; none for another kind.
  void (*offer)(const Variant&, const Task&, const Target&, std::vector<Choice>&);
  KernelCall (*write)(const Task&, const Target&, const Parameters&);
  // Whether untuned programs use it wherever it is offered, because it is what the user asked for.
  bool is_preferred = false;
  // Whether a choice stays right when the task's sizes change, other than those of its weights,
  // even if it is then no longer worth offering. If not, all that `offer` asks of an open size
  // becomes a condition of the program, so its costs should use Size::value.
  bool fits_any_size = false;
  // What a choice's cost is reckoned from, if benchmarks/refit.py can fit the variant's prices.
  Effort (*effort)(const Product&, const Target&, const Parameters&) = nullptr;

  Variant priced_by(decltype(effort) function) && {
    effort = function;
    return std::move(*this);
  }
  Variant for_any_size() && {
    fits_any_size = true;
    return std::move(*this);
  }
};

struct Choice {
  const Variant* variant;
  Parameters parameters;
  // An estimate that ranks the choices for one task. Untuned, the lowest is used.
  double cost;
  Footprint footprint;
  // Whether it is to be used only where tuning has shown it faster than the others.
  bool awaits_tuning = false;

  // Such as "depthwise group=64 columns=2". Tuning files store this.
  std::string name() const;
  // Whether it is right for the task at these sizes, if it was for others.
  bool suits(const Task& task, const Target& target) const;
  KernelCall write(const Task& task, const Target& target) const {
    return variant->write(task, target.of(task), parameters);
  }
};

// Every way to run the task, the most promising first. Never empty. Those whose footprint is too
// large for the device's family come last.
std::vector<Choice> choices_for(const Task& task, const Target& target);

// One of those, at a fraction of the cost of listing them. Its `cost` ranks nothing.
std::optional<Choice> choice_named(const Task& task, const Target& target, const std::string& name);

const Choice* find_choice(const std::vector<Choice>& choices, const std::string& name);

// Offers a kernel whose first parameter is its group size, and whose items do not cooperate.
void offer_group_sizes(Choice choice, const Target& target, std::vector<Choice>& choices);

// The `offer` of a variant that runs every Op and has no other parameter.
template <typename Op>
void offer_for(const Variant& variant, const Task& task, const Target& target,
               std::vector<Choice>& choices) {
  if (task.as<Op>()) offer_group_sizes({&variant, {}, 1}, target, choices);
}

// The factor on the cost of a kernel that stages its data in local memory.
double local_memory_handicap(const DeviceFacts& device);

Variant map_variant();
Variant pad_variant();
Variant gather_variant();
Variant scatter_variant();
Variant merge_variant();
Variant suppress_variant();
Variant warp_variant();
Variant resample_variant();
Variant pool_variant();
Variant depthwise_variant();
Variant half_sums_depthwise_variant();
Variant patch_variant();
Variant reduce_variant();
Variant normalize_variant();
Variant attention_variant();
Variant decoding_variant();
Variant flash_tiles_variant();
Variant flash_mma_variant();
Variant product_norm_variant();
Variant recurrence_variant();
Variant direct_conv_variant();
Variant image_conv_variant();
Variant half_products_conv_variant();
Variant half_sums_conv_variant();
Variant integer_conv_variant();
Variant tiled_conv_variant();
Variant winograd_conv_variant();
Variant tensor_core_conv_variant();
Variant pipelined_conv_variant();
Variant tensor_pipeline_conv_variant();
Variant matvec_variant();
Variant block_variant();

}  // namespace clpace
