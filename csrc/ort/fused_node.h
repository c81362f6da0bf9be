#pragma once

#include <list>
#include <mutex>

#include "ort/api.h"
#include "ort/translate.h"
#include "runtime/partition.h"

namespace clpace::ort {

inline constexpr const char* kRuntimeName = "onnxruntime";

// A plan, and the arguments that it was made for.
struct Planned {
  // The shapes of the inputs, and the values of the planned ones.
  using Key = std::vector<std::pair<Shape, std::vector<std::byte>>>;

  Key key;
  std::vector<Shape> output_shapes;
  std::shared_ptr<Plan> plan;

  static Planned make(const std::shared_ptr<Backend>& backend, const Subgraph& subgraph,
                      const std::vector<Argument>& arguments);
};

// Plans made while the nodes could still be declined, by Subgraph::edge_names.
using EarlyPlans = std::map<std::vector<std::string>, Planned>;

// A partition as ONNX Runtime runs it, with a plan for each of the input shapes seen lately.
class FusedNode : public abi::ComputeInfo {
 public:
  FusedNode(const OrtGraph* graph, const OrtNode* fused, std::shared_ptr<Backend> backend,
            NodesLeft left, const EarlyPlans& early_plans);

 private:
  static constexpr size_t kMaxPlans = 8;

  void run(OrtKernelContext* context);
  std::shared_ptr<const Planned> plan_for(const std::vector<Argument>& arguments);
  Planned make_plan(const std::vector<Argument>& arguments);

  std::shared_ptr<Backend> backend_;
  Model model_;
  Subgraph subgraph_;
  // Where ONNX Runtime has each of the subgraph's inputs and outputs.
  Subgraph::Order slots_;
  std::vector<bool> is_planned_;
  Partition partition_;
  std::mutex plans_mutex_;
  std::list<std::shared_ptr<const Planned>> plans_;  // the last one used comes first
};

}  // namespace clpace::ort
