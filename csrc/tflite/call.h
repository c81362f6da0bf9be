#pragma once

#include "base/error.h"
#include "graph/builder.h"
#include "tflite/model.h"
#include "tflite/params.h"
#include "tflite/tensors.h"

namespace clpace::tflite {

class Translator;

// One node, as its operator's translation sees it. Inputs are named by position.
class Call {
 public:
  Call(Translator& translator, const Operation& node);

  Builder& b;

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has_input(int i) const;
  const abi::Tensor& input_tensor(int i) const;
  const abi::Tensor& output_tensor(int i = 0) const;

  // Quantized and float16 inputs come as the float32 numbers that they stand for.
  Value input(int i);
  Value stored_input(int i);
  // A quantized input comes as its steps from the zero point.
  Value computed_input(int i);
  // The same, for an input whose elements reach the outputs as they are. Marks those as exact.
  Value carried_input(int i);
  // Declines unless the outputs are quantized as this input is, which many CPU kernels assume.
  void require_same_levels(int i) const;
  Shape input_shape(int i);

  // An input that must be known when the plan is made. `role` names it if it is not.
  Constant known_input(int i, std::string_view role);
  std::vector<int64_t> integers(int i, std::string_view role);
  int64_t integer(int i, std::string_view role);

  template <typename Params>
  const Params& params() const {
    require(node_.params != nullptr, "its attributes are missing");
    return *static_cast<const Params*>(node_.params);
  }
  std::string_view custom_params() const { return node_.custom_params; }

  Value activate(Value x, params::Activation activation);
  // Whether the result and these inputs are all quantized, with one scale each.
  bool is_quantized(std::initializer_list<int> inputs) const;
  // The exact result, from whole steps that may still lie beyond the activation or the output's
  // type.
  Value saturate(Value steps, params::Activation activation = params::Activation::kNone);

  // An exact result is in its computed form. Any other is real, and is rounded as it is stored.
  bool is_exact() const { return is_exact_; }
  void mark_exact() { is_exact_ = true; }

 private:
  int tensor_index(int i) const;

  Translator& translator_;
  const Operation& node_;
  bool is_exact_ = false;
};

}  // namespace clpace::tflite
