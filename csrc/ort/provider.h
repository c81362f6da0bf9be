#pragma once

#include <atomic>

#include "ort/ep_context.h"
#include "ort/fused_node.h"

namespace clpace::ort {

// The execution provider of one session. ONNX Runtime offers it each graph of the model, and
// compiles what it took of one before offering the next.
class Provider : public abi::Provider {
 public:
  Provider(const Options& options, bool cpu_fallback, ContextSettings context);

 private:
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support);
  bool admits(const Model& model);
  void plan_early(const Subgraph& subgraph);
  void compile(const OrtGraph** graphs, const OrtNode** fused, size_t count,
               abi::ComputeInfo** results, OrtNode** context_nodes);
  void warn_if_idle();

  std::shared_ptr<Backend> backend_;
  bool cpu_fallback_;
  ContextSettings context_;
  bool has_seen_model_ = false;
  // Why the session must fail. ONNX Runtime would answer an error in `claim` by using the CPU.
  std::optional<std::string> refusal_;
  size_t partitions_ = 0;
  // The nodes left of the graph offered last.
  NodesLeft left_;
  EarlyPlans early_plans_;
  // Reports the reasons while nothing has been taken.
  std::optional<Partition> nothing_taken_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace clpace::ort
