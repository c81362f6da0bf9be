#include "tflite/selection.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/caught.h"
#include "base/error.h"
#include "runtime/probe.h"
#include "tflite/survey.h"

namespace clpace::tflite {
namespace {

constexpr const char* kRuntime = "tflite";

struct Candidate {
  Subset subset;
  Translation translation;

  bool has_work() const { return !translation.inferred.empty(); }
};

double operation_total(const Graph& graph) {
  double total = 0;
  for (const Node& node : graph.nodes) total += operation_count(graph, node);
  return total;
}

// Leaving nodes out can change how the runtime groups the others, so each round starts afresh.
class Selector {
 public:
  Selector(std::shared_ptr<Model> model, std::shared_ptr<Backend> backend, bool is_body)
      : model_(std::move(model)), backend_(std::move(backend)), survey_(survey(*model_)) {
    takes_any_size_ = !is_body && taken().size() == model_->nodes.size();
  }

  Selection select() {
    while (true) {
      leave_constants_read_by_cpu();
      left_more_ = false;
      std::vector<Candidate> candidates = paying_candidates();
      if (!left_more_) limit_count(candidates);
      if (left_more_) continue;
      Selection selection = plan(std::move(candidates));
      if (!left_more_) return selection;
    }
  }

 private:
  std::vector<int> taken() const {
    std::vector<int> positions;
    for (size_t i = 0; i < survey_.reasons.size(); ++i) {
      if (survey_.reasons[i].empty()) positions.push_back(static_cast<int>(i));
    }
    return positions;
  }

  // Folded nodes go where their readers go, so they are not decided here.
  void leave(const Subset& subset, const std::string& reason) {
    const auto is_output = [&](int tensor) { return model_->is_model_output(tensor); };
    for (const int position : subset.nodes) {
      const Operation& node = model_->nodes[position];
      if (node.is_folded && std::none_of(node.outputs.begin(), node.outputs.end(), is_output)) {
        continue;
      }
      survey_.reasons[position] = reason;
    }
    left_more_ = true;
  }

  void hand_back(const Subset& subset, const char* reason) {
    backend_->log()(LogLevel::kWarning, "leaving ", subset.nodes.size(),
                    " nodes to the CPU: ", reason);
    for (const int position : subset.nodes) survey_.reasons[position] = reason;
    left_more_ = true;
  }

  // The CPU converts weights once, where a partition would copy them out on every run.
  void leave_constants_read_by_cpu() {
    std::set<int> read_by_cpu;
    const auto is_read = [&](int tensor) { return read_by_cpu.count(tensor) > 0; };
    for (size_t i = model_->nodes.size(); i-- > 0;) {
      const Operation& node = model_->nodes[i];
      std::string& reason = survey_.reasons[i];
      if (reason.empty() && node.is_folded &&
          std::any_of(node.outputs.begin(), node.outputs.end(), is_read)) {
        reason = "it makes a constant for a node on the CPU";
      }
      if (!reason.empty()) read_by_cpu.insert(node.inputs.begin(), node.inputs.end());
    }
  }

  std::vector<Candidate> paying_candidates() {
    std::vector<Candidate> candidates;
    for (const Subset& subset : model_->subsets(taken())) {
      try {
        Candidate candidate{subset, Translator(*model_, survey_.forecast).translate(subset)};
        const Graph& graph = candidate.translation.graph;
        if (candidate.has_work() && !takes_any_size_ && !repays_transfers(graph)) {
          leave(subset, "its partition is too small to repay the transfers");
        }
        candidates.push_back(std::move(candidate));
      } catch (const Unsupported& reason) {
        hand_back(subset, reason.what());
      }
    }
    return candidates;
  }

  // Keeps those with the most arithmetic.
  void limit_count(const std::vector<Candidate>& candidates) {
    std::vector<std::pair<double, const Subset*>> ranked;
    for (const Candidate& candidate : candidates) {
      if (!candidate.has_work()) continue;
      ranked.emplace_back(operation_total(candidate.translation.graph), &candidate.subset);
    }
    std::stable_sort(ranked.begin(), ranked.end(),
                     [](const auto& a, const auto& b) { return a.first > b.first; });
    const int limit = backend_->options().max_delegated_partitions;
    for (size_t i = limit; i < ranked.size(); ++i) {
      leave(*ranked[i].second, cat("max_delegated_partitions is ", limit));
    }
  }

  ModelNode describe(size_t position) const {
    const Operation& node = model_->nodes[position];
    return {model_->name_of(node), node.op, survey_.reasons[position]};
  }

  NodesLeft nodes_left() const {
    std::vector<ModelNode> left;
    for (size_t i = 0; i < survey_.reasons.size(); ++i) {
      if (!survey_.reasons[i].empty()) left.push_back(describe(i));
    }
    return std::make_shared<std::vector<ModelNode>>(std::move(left));
  }

  Selection plan(std::vector<Candidate> candidates) {
    const NodesLeft left = nodes_left();
    const auto report = [&](const std::vector<int>& positions) {
      std::vector<ModelNode> taken;
      taken.reserve(positions.size());
      for (const int position : positions) taken.push_back(describe(position));
      return std::make_unique<Partition>(kRuntime, backend_, std::move(taken), left);
    };
    Selection selection;
    // The runtime makes a subset of the folded nodes that precede a node on the CPU. They are
    // reported with the next partition.
    std::vector<int> unreported;
    bool reported = false;
    for (Candidate& candidate : candidates) {
      const Subset& subset = candidate.subset;
      unreported.insert(unreported.begin(), subset.nodes.begin(), subset.nodes.end());
      if (!candidate.has_work()) {
        selection.kernels.push_back(std::make_unique<Kernel>(model_, subset, nullptr));
        continue;
      }
      auto kernel = std::make_unique<Kernel>(model_, subset, report(std::exchange(unreported, {})));
      reported = true;
      try {
        // With sizes still open, the first plan waits for the real ones.
        if (survey_.forecast.open_size) {
          probe_driver(backend_);
        } else {
          kernel->plan(std::move(candidate.translation));
        }
      } catch (...) {
        hand_back(subset, caught_message());
      }
      selection.kernels.push_back(std::move(kernel));
    }
    if (!reported) selection.empty_report = report({});
    return selection;
  }

  std::shared_ptr<Model> model_;
  std::shared_ptr<Backend> backend_;
  Survey survey_;
  bool takes_any_size_ = false;
  bool left_more_ = false;
};

}  // namespace

Selection select_nodes(const std::shared_ptr<Model>& model, const std::shared_ptr<Backend>& backend,
                       bool is_body) {
  return Selector(model, backend, is_body).select();
}

}  // namespace clpace::tflite
