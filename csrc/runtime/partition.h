#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "graph/fold_memo.h"
#include "runtime/plan.h"

namespace clpace {

// A node of the user's model, for reports.
struct ModelNode {
  std::string name;
  std::string op;
  std::string reason;        // why it was left to the runtime
  bool is_stranded = false;  // it is supported, and was left because of the nodes around it
};

// The nodes left to the runtime, which all of a model's partitions report.
using NodesLeft = std::shared_ptr<const std::vector<ModelNode>>;

// A part of a model that a front end took, listed in reports for as long as it lives. A model of
// which nothing was taken keeps one without nodes, so that the reasons can be read.
class Partition {
 public:
  Partition(std::string runtime, std::shared_ptr<Backend> backend, std::vector<ModelNode> taken,
            NodesLeft left);
  ~Partition();
  Partition(const Partition&) = delete;
  Partition& operator=(const Partition&) = delete;

  const Options& options() const { return backend_->options(); }

  // Plans a graph whose origins index `taken`, and makes that plan the reported one. Throws
  // Unsupported if the device cannot run it, and Error if the driver fails.
  std::shared_ptr<Plan> plan(const Graph& graph);
  // The same, once the partition's sizes have begun to change: `translate` gives the graph for the
  // new ones, which it declares to the formulas. The plan is an open one. One call at a time.
  std::shared_ptr<Plan> plan_open(const std::function<Graph(Formulas&)>& translate);
  void report_on(std::shared_ptr<Plan> plan);

  static std::vector<int> ids();
  static Json reports(std::optional<int> only_id = std::nullopt);
  // The reported plan of the partition with this id.
  static std::shared_ptr<Plan> find_plan(int id);
  static std::shared_ptr<Backend> find_backend(int id);

 private:
  Json report() const;
  std::shared_ptr<Plan> plan(const Graph& graph, std::shared_ptr<Workspace> workspace,
                             std::unique_ptr<Formulas> formulas);

  int id_ = 0;
  std::string runtime_;
  std::shared_ptr<Backend> backend_;
  std::vector<ModelNode> taken_;
  NodesLeft left_;
  std::shared_ptr<Plan> plan_;
  std::shared_ptr<Workspace> workspace_;
  FoldMemo folds_;
  std::atomic<int> open_programs_ = 0;
};

}  // namespace clpace
