// A shortest path through the tasks. After each, the output is either whole or lies in planes.
#include "compiler/choose_blocks.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/block_cost.h"
#include "kernels/effort.h"
#include "kernels/signature.h"
#include "lowering/block_fusion.h"
#include "lowering/producer_fusion.h"

namespace clpace {
namespace {

// In nanoseconds. However short a kernel is, the host takes this long to launch it.
constexpr double kHostLaunch = 5500;
// Estimates are of a kernel alone. In a queue, this much of its start overlaps the one before.
constexpr double kOverlap = 1500;

double launch_cost(double kernel) { return std::max(kernel - kOverlap, kHostLaunch); }

bool allows_blocks(const Target& target, const CompileOptions& options) {
  // The planes tie a block to its neighbours, so an objection to one is held against all.
  const auto is_block = [](const auto& entry) { return contains(entry.first, kBlockMark); };
  if (options.repertoire != nullptr || options.forces("open_sizes") || options.is_draft ||
      options.avoided.count("block") > 0 ||
      std::any_of(options.restrictions.begin(), options.restrictions.end(), is_block)) {
    return false;
  }
  if (!options.forced.empty()) return options.forces("block");
  // On a CPU, launches cost too little. A kernel that spills is never the quickest.
  const DeviceFacts& device = target.device;
  return device.type != DeviceFacts::Type::kCpu &&
         block_footprint(1, kUsualStripRows).registers <= device.family.registers;
}

std::optional<int64_t> forced_slices(const CompileOptions& options) {
  constexpr std::string_view kStart = "slices=";
  for (const std::string& part : options.forced) {
    if (starts_with(part, kStart)) return parse_integer(part.substr(kStart.size()));
  }
  return std::nullopt;
}

class Chooser {
 public:
  Chooser(const Lowered& lowered, const Target& target, const CompileOptions& options)
      : lowered_(lowered),
        target_(target),
        is_forced_(options.forces("block")),
        forced_slices_(forced_slices(options)),
        whole_(lowered.tasks.size() + 1),
        in_planes_(whole_.size()) {}

  std::vector<Fusion> run() && {
    const std::vector<std::vector<Candidate>> candidates = list_candidates();
    whole_[0].cost = 0;
    for (size_t end = 1; end < whole_.size(); ++end) {
      try_apart(end);
      for (const Candidate& candidate : candidates[end - 1]) try_blocks(candidate);
      improve(whole_[end], {in_planes_[end].cost + launch_cost(0), &in_planes_[end]});
    }
    std::vector<Fusion> fusions;
    for (const Path* path = &whole_.back(); path != nullptr; path = path->before) {
      if (path->fusion) fusions.push_back(*path->fusion);
    }
    std::reverse(fusions.begin(), fusions.end());
    return fusions;
  }

 private:
  // The best way to run the tasks so far, by its last step.
  struct Path {
    double cost = INFINITY;
    const Path* before = nullptr;
    std::optional<Fusion> fusion;
  };

  static void improve(Path& best, Path other) {
    if (other.cost < best.cost) best = std::move(other);
  }

  // By their last task. Only tasks in or beside one need a cost, which is dear to work out.
  std::vector<std::vector<Candidate>> list_candidates() {
    const size_t count = lowered_.tasks.size();
    std::vector<std::vector<Candidate>> all(count);
    matters_.resize(count);
    for (size_t last = 0; last < count; ++last) {
      for (Candidate& candidate : candidates_ending_at(lowered_, last)) {
        const size_t before = std::max<size_t>(candidate.first, 1) - 1;
        // A block of one task saves no launch, but for that which would add up planes.
        const bool follows_projection =
            std::any_of(all[before].begin(), all[before].end(), std::mem_fn(&Candidate::projects));
        if (candidate.first == last && !follows_projection) continue;
        std::fill(matters_.begin() + before, matters_.begin() + std::min(last + 2, count), true);
        all[last].push_back(std::move(candidate));
      }
    }
    return all;
  }

  double cost_of(const Task& task) {
    // Only these kinds have estimates in nanoseconds.
    if (!task.as<op::Conv>() && !task.as<op::MatMul>() && !task.as<op::Pool>()) {
      const Operand& largest = task.inputs.empty() ? task.output : task.inputs[0];
      const int64_t quads = ceil_div(element_count(largest.shape()), 4);
      return launch_cost(Effort::flat(quads, 1, 1).nanoseconds_on(target_.device));
    }
    const auto [entry, is_new] = costs_.try_emplace(signature_of(task, target_));
    if (is_new) entry->second = launch_cost(choices_for(task, target_).front().cost);
    return entry->second;
  }

  void try_apart(size_t end) {
    const size_t last = end - 1;
    // Forced, a task that stays apart costs more than all blocks do.
    constexpr double kForbidding = 1e6;
    const double own = !matters_[last] ? 0
                       : is_forced_    ? kForbidding
                                       : cost_of(lowered_.tasks[last]);
    improve(whole_[end], {whole_[last].cost + own, &whole_[last]});
    if (last == 0 || !matters_[last] || !matters_[last - 1] || is_forced_) return;
    if (const std::optional<Task> joined = with_prologue(lowered_, last - 1))
      improve(whole_[end], {whole_[last - 1].cost + cost_of(*joined), &whole_[last - 1]});
  }

  // Gives the block its best cut of so many slices at most, and returns what that costs.
  double cut(Task& block, int64_t most_slices = INT64_MAX) {
    const auto [entry, is_new] = cuts_.try_emplace(signature_of(block, target_));
    if (is_new) entry->second = costed_cuts(block, target_.of(block));
    const CostedCut* best = nullptr;
    for (const CostedCut& each : entry->second) {
      if (each.cut.slices > most_slices) break;
      if (best == nullptr ||
          (forced_slices_ ? each.cut.slices <= *forced_slices_ : each.cost < best->cost)) {
        best = &each;
      }
    }
    if (best == nullptr) return INFINITY;
    block.cut = best->cut;
    if (is_forced_) return forced_slices_ > block.cut.slices ? 3 * kHostLaunch : kHostLaunch;
    return launch_cost(best->cost);
  }

  void try_blocks(Candidate candidate) {
    const Path* before = &whole_[candidate.first];
    const Path& planes = in_planes_[candidate.first];
    if (planes.cost <= before->cost && can_add_planes(lowered_, candidate)) before = &planes;
    double cost = before->cost;
    if (candidate.blocks.size() == 2) {
      cost += cut(candidate.blocks[0]);
      if (!std::isfinite(cost)) return;
      connect_by_planes(candidate.blocks[0], candidate.blocks[1]);
    }
    const auto try_ending = [&](Path& best, bool leaves_planes) {
      Fusion fusion{candidate, leaves_planes};
      const double own = cut(fusion.candidate.blocks.back(),
                             candidate.projects() && !leaves_planes ? 1 : INT64_MAX);
      improve(best, {cost + own, before, std::move(fusion)});
    };
    try_ending(whole_[candidate.last + 1], false);
    if (candidate.projects()) try_ending(in_planes_[candidate.last + 1], true);
  }

  const Lowered& lowered_;
  const Target& target_;
  bool is_forced_;
  std::optional<int64_t> forced_slices_;
  // By the number of tasks.
  std::vector<Path> whole_, in_planes_;
  std::vector<bool> matters_;
  // By signature.
  std::map<std::string, double> costs_;
  std::map<std::string, std::vector<CostedCut>> cuts_;
};

}  // namespace

void choose_blocks(Lowered& lowered, const Target& target, const CompileOptions& options) {
  if (!allows_blocks(target, options)) return;
  std::vector<Fusion> fusions = Chooser(lowered, target, options).run();
  if (!fusions.empty()) fuse_blocks(lowered, std::move(fusions));
}

}  // namespace clpace
