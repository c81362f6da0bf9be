#include "tflite/selection.h"

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/probe.h"

namespace clpace::tflite {
namespace {

using frontend::Members;

struct Candidate {
  Subset subset;
  Translation translation;

  bool has_work() const { return !translation.inferred.empty(); }
};

// Leaving nodes out can change how the runtime groups the others, so each round starts afresh.
class Selector {
 public:
  Selector(std::shared_ptr<Model> model, std::shared_ptr<Backend> backend)
      : model_(std::move(model)), backend_(std::move(backend)), survey_(survey(*model_)) {}

  Selection select() {
    while (true) {
      leave_constants_read_by_cpu();
      const Members taken = placement_.taken();
      std::vector<Candidate> candidates = paying_candidates(taken);
      if (placement_.taken() == taken) keep_largest(candidates);
      if (placement_.taken() != taken) continue;
      Selection selection = plan(std::move(candidates));
      if (placement_.taken() == taken) return selection;
    }
  }

 private:
  // Folded nodes go where their readers go, so they do not share the fate of their subset.
  Members own_nodes(const Subset& subset) const {
    const auto is_output = [&](int tensor) { return model_->is_model_output(tensor); };
    Members own;
    for (const int position : subset.nodes) {
      const Operation& node = model_->nodes[position];
      if (!node.is_folded || std::any_of(node.outputs.begin(), node.outputs.end(), is_output)) {
        own.push_back(position);
      }
    }
    return own;
  }

  // The CPU converts weights once, where a partition would copy them out on every run.
  void leave_constants_read_by_cpu() {
    std::set<int> read_by_cpu;
    const auto is_read = [&](int tensor) { return read_by_cpu.count(tensor) > 0; };
    for (int i = static_cast<int>(model_->nodes.size()) - 1; i >= 0; --i) {
      const Operation& node = model_->nodes[i];
      if (placement_.is_taken(i) && node.is_folded &&
          std::any_of(node.outputs.begin(), node.outputs.end(), is_read)) {
        placement_.leave({i}, "it makes a constant for a node on the CPU");
      }
      if (!placement_.is_taken(i)) read_by_cpu.insert(node.inputs.begin(), node.inputs.end());
    }
  }

  std::vector<Candidate> paying_candidates(const Members& taken) {
    std::vector<Candidate> candidates;
    for (const Subset& subset : model_->subsets(taken)) {
      Candidate& candidate = candidates.emplace_back(Candidate{subset});
      placement_.attempt(subset.nodes, backend_->log(), [&] {
        candidate.translation = Translator(*model_, survey_.forecast).translate(subset);
      });
      if (!candidate.has_work()) continue;
      placement_.leave_if_too_small(own_nodes(subset),
                                    [&] { return frontend::work_of(candidate.translation.graph); });
    }
    return candidates;
  }

  void keep_largest(const std::vector<Candidate>& candidates) {
    std::vector<Members> partitions;
    std::vector<const Graph*> graphs;
    for (const Candidate& candidate : candidates) {
      if (!candidate.has_work()) continue;
      partitions.push_back(own_nodes(candidate.subset));
      graphs.push_back(&candidate.translation.graph);
    }
    const auto work = [&](int i) { return frontend::work_of(*graphs[i]); };
    placement_.keep_largest(partitions, work, backend_->options());
  }

  Selection plan(std::vector<Candidate> candidates) {
    const auto report = [&, left = placement_.left()](const Members& members) {
      return std::make_unique<Partition>("tflite", backend_, placement_.describe(members), left);
    };
    Selection selection;
    if (std::none_of(candidates.begin(), candidates.end(), std::mem_fn(&Candidate::has_work))) {
      selection.empty_report = report({});
    }
    // The runtime makes a subset of the folded nodes that precede a node on the CPU. They are
    // reported with the next partition.
    Members unreported;
    for (Candidate& candidate : candidates) {
      const Members& nodes = candidate.subset.nodes;
      unreported.insert(unreported.begin(), nodes.begin(), nodes.end());
      auto partition = candidate.has_work() ? report(std::exchange(unreported, {})) : nullptr;
      Kernel& kernel = *selection.kernels.emplace_back(
          std::make_unique<Kernel>(model_, candidate.subset, std::move(partition)));
      if (!candidate.has_work()) continue;
      placement_.attempt(nodes, backend_->log(), [&] {
        // With sizes still open, the first plan waits for the real ones.
        if (survey_.forecast.open_size) return probe_driver(backend_);
        kernel.plan(std::move(candidate.translation));
      });
    }
    return selection;
  }

  std::shared_ptr<Model> model_;
  std::shared_ptr<Backend> backend_;
  Survey survey_;
  frontend::Placement& placement_ = survey_.placement;
};

}  // namespace

Selection select_nodes(std::shared_ptr<Model> model, std::shared_ptr<Backend> backend) {
  return Selector(std::move(model), std::move(backend)).select();
}

}  // namespace clpace::tflite
