#pragma once

#include <atomic>

#include "ort/fused_node.h"

namespace clpace::ort {

inline constexpr const char* kProviderName = "ClpaceExecutionProvider";

// The execution provider of one session. ONNX Runtime offers it each graph of the model, and
// compiles what it took of one before offering the next.
class Provider : public abi::Provider {
 public:
  Provider(const Options& options, bool cpu_fallback);

 private:
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  void plan_early(const Subgraph& subgraph);
  void compile(const OrtGraph** graphs, const OrtNode** fused, size_t count,
               abi::ComputeInfo** results);
  void warn_if_idle();

  std::shared_ptr<Backend> backend_;
  bool cpu_fallback_;
  size_t partitions_ = 0;
  // The nodes left of the graph offered last.
  NodesLeft left_;
  EarlyPlans early_plans_;
  // Reports the reasons while nothing has been taken.
  std::optional<Partition> nothing_taken_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace clpace::ort
