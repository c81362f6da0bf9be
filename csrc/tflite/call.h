#pragma once

#include "base/error.h"
#include "tflite/params.h"
#include "tflite/tensors.h"
#include "tflite/translator.h"

namespace clpace::tflite {

// One node, as its operator's translation sees it. Inputs are named by position.
class Call {
 public:
  Call(Translator& translator, const Operation& node)
      : b(translator.builder()), translator_(translator), node_(node) {}

  Builder& b;

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has_input(int i) const { return i < input_count() && node_.inputs[i] != abi::kAbsentTensor; }
  const abi::Tensor& input_tensor(int i) const { return model().tensor(tensor_index(i)); }
  const abi::Tensor& output_tensor(int i = 0) const { return model().tensor(node_.outputs[i]); }

  // Quantized and float16 inputs come as the float32 numbers that they stand for.
  Value input(int i) { return translator_.real(tensor_index(i)); }
  Value stored_input(int i) { return translator_.stored(tensor_index(i)); }
  // A quantized input comes as its steps from the zero point.
  Value computed_input(int i) { return translator_.computed(tensor_index(i)); }
  // The same, for an input whose elements reach the outputs as they are. Marks those as exact.
  Value carried_input(int i);
  // Makes that give one part of a complex input.
  void carry_part(size_t part) { part_ = part; }
  ComplexParts complex_input(int i) { return translator_.parts(tensor_index(i)); }
  // Declines unless the outputs are quantized as this input is, which many CPU kernels assume.
  void require_same_levels(int i) const;
  Shape input_shape(int i) { return translator_.shape(tensor_index(i)); }

  // An input that is a variable tensor, which the node updates. Its steps, if it is quantized.
  Value state(int i) { return translator_.claim_variable(tensor_index(i)); }
  void set_state(int i, Value computed) { translator_.update_variable(tensor_index(i), computed); }

  // An input that must be known when the plan is made. `role` names it if it is not.
  Constant known_input(int i, std::string_view role);
  std::vector<int64_t> integers(int i, std::string_view role);
  int64_t integer(int i, std::string_view role);
  // The same, for numbers that may be open sizes.
  Shape sizes(int i, std::string_view role);

  template <typename Params>
  const Params& params() const {
    require(node_.params != nullptr, "its attributes are missing");
    return *static_cast<const Params*>(node_.params);
  }
  std::string_view custom_params() const { return node_.custom_params; }

  // The exact results of one of the node's bodies, on its inputs from `first` on.
  std::vector<Value> call_body(size_t body, int first);

  Value activate(Value x, params::Activation activation);
  // Whether the result and these inputs are all quantized, with one scale each.
  bool is_quantized(std::initializer_list<int> inputs) const;
  float input_scale(int i) const { return required_levels(input_tensor(i)).scales[0]; }
  float output_scale() const { return required_levels(output_tensor()).scales[0]; }
  // The exact result, from whole steps that may still lie beyond the activation or the output's
  // type.
  Value saturate(Value steps, params::Activation activation);
  // The same, from steps of another size: the output's times a ratio, or one for each channel.
  Value rescale(Value steps, const std::vector<float>& ratios, params::Activation activation);

  // An exact result is in its computed form. Any other is real, and is rounded as it is stored.
  bool is_exact() const { return is_exact_; }
  void mark_exact() { is_exact_ = true; }

  // For the few operators that need more than their operands.
  const Operation& node() const { return node_; }
  const Model& model() const { return translator_.model(); }
  Translator& translator() const { return translator_; }
  int tensor_index(int i) const;

 private:
  Translator& translator_;
  const Operation& node_;
  bool is_exact_ = false;
  std::optional<size_t> part_;
};

}  // namespace clpace::tflite
