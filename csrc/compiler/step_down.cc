#include "compiler/step_down.h"

#include <algorithm>

#include "base/error.h"

namespace clpace {
namespace {

// Each step costs a build. A kernel that still spills after these does so whatever its tile.
constexpr int kMaxSpillSteps = 3;

bool uses_images(const Program& program, const Launch& launch) {
  return std::any_of(launch.memory.begin(), launch.memory.end(), [&](const Binding& binding) {
    return binding.kind == Binding::Kind::kTensor &&
           program.tensors[binding.index].format.storage == Storage::kImage;
  });
}

bool avoid_spill(Restriction& restriction, const Launch& launch) {
  if (launch.chosen_by != Launch::ChosenBy::kEstimate || restriction.spill_steps > kMaxSpillSteps) {
    return false;
  }
  const bool can_shrink =
      restriction.spill_steps < kMaxSpillSteps && launch.registers <= restriction.registers;
  restriction.registers = can_shrink ? launch.registers - 1 : INT_MAX;
  restriction.spill_steps = can_shrink ? restriction.spill_steps + 1 : kMaxSpillSteps + 1;
  return true;
}

}  // namespace

bool step_down(CompileOptions& options, const Program& program,
               const std::vector<Objection>& objections) {
  bool changed = false;
  std::set<std::string> handled;
  for (const auto& [kind, index, reason, group_limit] : objections) {
    const Launch& launch = program.launches[index];
    // Launches with one signature share a restriction, which must move one step only.
    if (!handled.insert(cat(static_cast<int>(kind), launch.work.signature)).second) continue;
    const bool can_shrink_group =
        kind == Objection::Kind::kGroupTooLarge && launch.chosen_by != Launch::ChosenBy::kFallback;
    if (kind != Objection::Kind::kSpills && !can_shrink_group && uses_images(program, launch)) {
      // Nothing is held against the task until it has failed in buffers too.
      options.storage = Storage::kBuffer;
      changed = true;
      continue;
    }
    Restriction& restriction = options.restrictions[launch.work.signature];
    if (kind == Objection::Kind::kSpills) {
      changed |= avoid_spill(restriction, launch);
      continue;
    }
    changed = true;
    if (can_shrink_group) {
      restriction.group_size = group_limit;
    } else if (launch.chosen_by == Launch::ChosenBy::kFallback) {
      fail(reason);
    } else if (restriction.failed_variant.empty()) {
      restriction.failed_variant = launch.variant;
    } else {
      restriction.portable = true;
    }
  }
  return changed;
}

}  // namespace clpace
