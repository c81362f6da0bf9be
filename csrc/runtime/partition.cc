#include "runtime/partition.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "opencl/process.h"

namespace clpace {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<int, Partition*> live;
  int next_id = 0;
};

// Never destroyed: runtimes may free partitions while the process exits.
Registry& registry() {
  static auto& instance = *new Registry();
  return instance;
}

Json describe(const std::vector<ModelNode>& nodes) {
  Json list = Json::array();
  for (const ModelNode& node : nodes) {
    Json entry = Json::object({{"name", node.name}, {"op", node.op}});
    if (!node.reason.empty())
      entry.update({{"reason", node.reason}, {"stranded", node.is_stranded}});
    list.push_back(std::move(entry));
  }
  return list;
}

}  // namespace

Partition::Partition(std::string runtime, std::shared_ptr<Backend> backend,
                     std::vector<ModelNode> taken, NodesLeft left)
    : runtime_(std::move(runtime)),
      backend_(std::move(backend)),
      taken_(std::move(taken)),
      left_(std::move(left)) {
  const std::lock_guard lock(registry().mutex);
  id_ = registry().next_id++;
  registry().live[id_] = this;
}

Partition::~Partition() {
  const std::lock_guard lock(registry().mutex);
  registry().live.erase(id_);
}

std::shared_ptr<Plan> Partition::plan(const Graph& graph) { return plan(graph, nullptr, nullptr); }

std::shared_ptr<Plan> Partition::plan_open(const std::function<Graph(Formulas&)>& translate) {
  cl::require_unforked();
  if (!workspace_) workspace_ = std::make_shared<Workspace>(backend_);
  ++open_programs_;
  const FoldMemo::Scope scope(folds_);
  const auto plan_with = [&](bool has_symbols) {
    auto formulas = std::make_unique<Formulas>(has_symbols);
    const Graph graph = formulas->recording([&] { return translate(*formulas); });
    return plan(graph, workspace_, std::move(formulas));
  };
  try {
    return plan_with(true);
  } catch (const Unsupported& reason) {
    // The device may be unable to compute what the host folds when all sizes are fixed.
    backend_->log()(LogLevel::kDebug, "trying with fixed sizes, because ", reason.what());
    return plan_with(false);
  }
}

std::shared_ptr<Plan> Partition::plan(const Graph& graph, std::shared_ptr<Workspace> workspace,
                                      std::unique_ptr<Formulas> formulas) {
  std::vector<std::string> names;
  names.reserve(taken_.size());
  for (const ModelNode& node : taken_) names.push_back(node.name);
  auto plan = std::make_shared<Plan>(backend_, graph, std::move(names), std::move(workspace),
                                     std::move(formulas));
  report_on(plan);
  return plan;
}

void Partition::report_on(std::shared_ptr<Plan> plan) {
  const std::lock_guard lock(registry().mutex);
  plan_.swap(plan);
}

Json Partition::report() const {
  Json report = Json::object({{"id", id_},
                              {"runtime", runtime_},
                              {"device", backend_->device().name},
                              {"precision", name_of(backend_->target().precision)},
                              {"nodes_taken", describe(taken_)},
                              {"runs", 0},
                              {"open_programs", open_programs_.load()},
                              {"launches", taken_.empty() ? Json(0) : Json()},
                              {"kernels", Json::array()}});
  backend_->report(report);
  if (plan_) plan_->report(report);
  return report;
}

std::vector<int> Partition::ids() {
  const std::lock_guard lock(registry().mutex);
  std::vector<int> ids;
  for (const auto& entry : registry().live) ids.push_back(entry.first);
  return ids;
}

Json Partition::reports(std::optional<int> only_id) {
  cl::require_unforked();
  const std::lock_guard lock(registry().mutex);
  Json all = Json::array();
  // A model's partitions share their nodes left. Later reports give the first one's position.
  std::map<NodesLeft, size_t> first_with;
  for (const auto& [id, partition] : registry().live) {
    if (id != only_id.value_or(id)) continue;
    const auto [first, is_new] = first_with.emplace(partition->left_, all.size());
    all.emplace_back(partition->report())["nodes_left"] =
        is_new ? describe(*partition->left_) : Json(first->second);
  }
  return all;
}

std::shared_ptr<Backend> Partition::find_backend(int id) {
  const std::lock_guard lock(registry().mutex);
  if (registry().live.count(id) == 0) fail("there is no partition ", id);
  return registry().live.at(id)->backend_;
}

std::shared_ptr<Plan> Partition::find_plan(int id) {
  const std::lock_guard lock(registry().mutex);
  const auto entry = registry().live.find(id);
  if (entry == registry().live.end() || !entry->second->plan_)
    fail("partition ", id, " has no plan");
  return entry->second->plan_;
}

}  // namespace clpace
