#pragma once

#include "frontend/operators.h"
#include "ort/call.h"

namespace clpace::ort {

// The types that an operator takes as its first input. Narrow ones are widened for arithmetic.
enum Types { kFloat, kNumber, kAny };

// When an operator's result is known as the plan is made.
enum class Folds { kNever, kOnKnownIntegers, kOnKnownInputs, kAlways };

// One ONNX operator. A node is taken before its sizes are known, so `translate` must succeed for
// every valid size once the version, the types and `check` have passed.
struct Operator {
  using Translate = std::function<Value(Call&)>;
  using Check = void (*)(const Node&);

  std::string_view name;
  // The opsets that brought the oldest and the newest definition implemented.
  int first_version;
  int last_version;
  Types types;
  // Returns the first output, and gives any others to the call.
  Translate translate;

  // The inputs whose values shape the plan.
  std::vector<size_t> planned_inputs;
  Folds folds = Folds::kNever;
  // Declines the part of the definition that is missing, which `limits` describes for the manual.
  Check check = nullptr;
  std::string_view limits;
  bool needs_first_output = true;

  Operator planning(std::vector<size_t> inputs) &&;
  Operator folding(Folds when) &&;
  Operator limited(Check new_check, std::string_view description) &&;
};

using Operators = std::vector<Operator>;

const std::map<std::string_view, Operator>& operators();
// Declines an operator that is not in the table.
const Operator& operator_of(const Node& node);

// The families, each in the file of its name in operators/.
Operators attention_operators();
Operators control_operators();
Operators convolution_operators();
Operators elementwise_operators();
Operators fused_attention_operators();
Operators fused_layer_operators();
Operators indexing_operators();
Operators matmul_operators();
Operators movement_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators quantized_weights_operators();
Operators ranking_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators scatter_operators();
Operators shape_operators();
Operators signal_operators();
Operators warp_operators();

// The operators, marked as evaluated at once on known inputs unless they say otherwise.
Operators folding(Operators family);

}  // namespace clpace::ort
