#pragma once

#include "base/error.h"
#include "compose/quantization.h"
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
  // An input whose elements reach the outputs as they are, so that those need no rounding.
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

  bool needs_rounding() const { return needs_rounding_; }
  void skip_rounding() { needs_rounding_ = false; }

 private:
  int tensor_index(int i) const;

  Translator& translator_;
  const Operation& node_;
  bool needs_rounding_ = true;
};

// The tensor's levels, laid out to broadcast against `target`.
compose::Quantization quantization_of(Builder& b, const abi::Tensor& tensor, const Levels& levels,
                                      Value target);

}  // namespace clpace::tflite
