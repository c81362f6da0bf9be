#pragma once

#include <list>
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
  // An open plan that other sizes may suit, and the tensors whose shapes it takes.
  struct Kept {
    std::vector<int> tensors;
    Translation translation;
    std::shared_ptr<Plan> plan;
  };
  static constexpr size_t kMostKept = 8;

  void discard_plan();
  void replan();
  bool reshape(Kept& kept);
  void note_open_axes();
  void plan_open();
  bool is_current() const;
  bool reads_open_size() const;

  std::shared_ptr<const Model> model_;
  Subset subset_;
  std::unique_ptr<Partition> partition_;
  std::optional<Translation> translation_;  // without its graph, which went into the plan
  std::shared_ptr<Plan> plan_;
  std::list<Kept> kept_;  // the last one used comes first
  // The shapes of outside tensors, with -1 where the model leaves a size open or it has changed.
  std::map<int, Shape> patterns_;
  bool has_run_ = false;
  Variables variables_;
  std::string refusal_ = "the model has not been planned: allocate tensors first";
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace clpace::tflite
