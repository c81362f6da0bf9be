#pragma once

#include <list>
#include <mutex>

#include "ort/reader.h"
#include "ort/thresholds.h"
#include "ort/translate.h"
#include "runtime/partition.h"

namespace clpace::ort {

inline constexpr const char* kRuntimeName = "onnxruntime";

// A plan, and the arguments that it was made for.
struct Planned {
  Planned(const std::shared_ptr<Backend>& backend, const Subgraph& subgraph,
          std::vector<Argument> made_for);
  // With an open plan of the partition's.
  Planned(Partition& partition, const Subgraph& subgraph, std::vector<Argument> made_for);

  std::vector<Argument> arguments;
  std::vector<Shape> output_shapes;
  std::shared_ptr<Plan> plan;

 private:
  Graph translated(const Subgraph& subgraph, const std::vector<Argument>& given);
};

// Plans made while the nodes could still be declined, by Subgraph::edge_names.
using EarlyPlans = std::map<std::vector<std::string>, std::shared_ptr<Planned>>;

// A partition as ONNX Runtime runs it, with the plans that it has needed lately. Threads take
// turns. A run at the last one's sizes allocates nothing.
class FusedNode : public abi::ComputeInfo {
 public:
  // The model may borrow its weights.
  FusedNode(Model model, const OrtNode* fused, std::shared_ptr<Backend> backend, NodesLeft left,
            const EarlyPlans& early_plans);

 private:
  static constexpr size_t kMaxPlans = 8;
  // Open plans share their device memory, so more are kept while their own constants are small.
  static constexpr size_t kMaxOpenPlans = 64;
  static constexpr int64_t kMaxAddedBytes = uint64_t{32} << 20U;

  void run(OrtKernelContext* context);
  TensorData input(const OrtKernelContext* context, size_t index) const;
  bool holds_sizes(size_t index) const;
  void read_inputs(const OrtKernelContext* context);
  bool matches(const Planned& planned) const;
  std::vector<Argument> arguments() const;
  Planned& current_plan();
  bool sizes_change(const std::vector<Argument>& arguments) const;
  std::shared_ptr<Planned> make_plan(const std::vector<Argument>& arguments);
  void remember(std::shared_ptr<Planned> planned);

  std::shared_ptr<Backend> backend_;
  Model model_;
  Subgraph subgraph_;
  Slots slots_;
  std::vector<bool> is_planned_;
  std::vector<std::optional<Thresholds>> thresholds_;  // for each input
  Partition partition_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Planned>> plans_;  // the last one used comes first
  // Of the run that holds the mutex. The sizes are listed as an open plan takes them.
  std::vector<TensorData> given_;
  std::vector<int64_t> sizes_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace clpace::ort
