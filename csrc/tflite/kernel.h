#pragma once

#include <memory>

#include "runtime/partition.h"
#include "tflite/translator.h"
#include "tflite/variables.h"

namespace clpace::tflite {

// What the runtime runs in place of one subset of nodes.
class Kernel {
 public:
  // A subset of folded nodes alone has nothing to run, and no partition.
  Kernel(std::shared_ptr<const Model> model, Subset subset, std::unique_ptr<Partition> partition);

  const Subset& subset() const { return subset_; }

  // Throws Unsupported if the device cannot run it, and Error if the driver fails.
  void plan(Translation translation);
  // Plans again if a shape has changed, and tells the runtime the shapes of the results.
  void prepare(abi::Context& context);
  void invoke();

 private:
  void discard_plan();
  void replan();
  bool is_current() const;
  bool reads_open_size() const;

  std::shared_ptr<const Model> model_;
  Subset subset_;
  std::unique_ptr<Partition> partition_;
  std::optional<Translation> translation_;  // without its graph, which went into the plan
  std::shared_ptr<Plan> plan_;
  bool has_run_ = false;
  Variables variables_;
  std::string refusal_ = "the model has not been planned: allocate tensors first";
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace clpace::tflite
