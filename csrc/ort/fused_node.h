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
  // Room for the addresses of one run, which holds the mutex.
  std::mutex mutex;
  std::vector<const void*> inputs;
  std::vector<void*> outputs;

 private:
  Graph translated(const Subgraph& subgraph);
};

// Plans made while the nodes could still be declined, by Subgraph::edge_names.
using EarlyPlans = std::map<std::vector<std::string>, std::shared_ptr<Planned>>;

// A partition as ONNX Runtime runs it, with a plan for each of the input shapes seen lately.
// Several threads may run it at once. A run that finds its plan allocates nothing.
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
  bool fits(const Planned& planned, const OrtKernelContext* context) const;
  std::shared_ptr<Planned> plan_for(const OrtKernelContext* context);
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
  std::mutex plans_mutex_;
  std::list<std::shared_ptr<Planned>> plans_;  // the last one used comes first
};

}  // namespace clpace::ort
