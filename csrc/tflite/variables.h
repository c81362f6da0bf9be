#pragma once

#include "runtime/plan.h"
#include "tflite/translator.h"

namespace clpace::tflite {

// The host's side of a kernel's state, which outlives its plans.
//
// An application may read, write or reset a variable tensor, and no delegate is told. So the tensor
// gets a copy of its state after each run, and is uploaded only if it has changed since. A resource
// variable is hidden from the application, and leaves the device only to move to a new plan.
class Variables {
 public:
  // Before the plan is destroyed.
  void take_from(const Plan& plan);
  // For the plan that is made of this translation.
  void connect(const Model& model, const Translation& translation);

  // Fills in the state's arrays.
  void before_run(const Model& model, std::vector<const void*>& inputs,
                  std::vector<void*>& outputs);
  // Only if the run succeeded.
  void after_run(const Model& model);

 private:
  struct Entry {
    Variable variable;
    size_t input;
    // The value, unless the device has a newer one of a resource.
    std::vector<std::byte> bytes;
    bool is_on_device = false;

    bool is_tensor() const { return variable.tensor != abi::kAbsentTensor; }
  };

  std::vector<Entry> entries_;
};

}  // namespace clpace::tflite
