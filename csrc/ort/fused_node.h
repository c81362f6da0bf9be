#pragma once

#include <list>
#include <mutex>

#include "ort/api.h"
#include "ort/translate.h"
#include "runtime/partition.h"

namespace clpace::ort {

inline constexpr const char* kRuntimeName = "onnxruntime";

// A partition as ONNX Runtime runs it, with a plan for each of the input shapes seen lately.
class FusedNode : public abi::ComputeInfo {
 public:
  FusedNode(const OrtGraph* graph, const OrtNode* fused, std::shared_ptr<Backend> backend,
            std::vector<ModelNode> left);

 private:
  static constexpr size_t kMaxPlans = 8;

  // The shapes of the inputs, and the values of the planned ones.
  using Key = std::vector<std::pair<Shape, std::vector<std::byte>>>;
  struct Planned {
    Key key;
    std::vector<Shape> output_shapes;
    std::shared_ptr<Plan> plan;
  };

  void run(OrtKernelContext* context);
  std::shared_ptr<const Planned> plan_for(const std::vector<Argument>& arguments);
  Planned make_plan(const std::vector<Argument>& arguments, Key key);

  Model model_;
  Subgraph subgraph_;
  std::vector<bool> is_planned_;
  Partition partition_;
  std::mutex plans_mutex_;
  std::list<std::shared_ptr<const Planned>> plans_;  // the last one used comes first
};

}  // namespace clpace::ort
