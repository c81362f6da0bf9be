#pragma once

#include "frontend/operators.h"
#include "tflite/call.h"

namespace clpace::tflite {

// One value for each output of a node.
struct Results {
  Results(Value value) : values{value} {}
  Results(std::vector<Value> values) : values(std::move(values)) {}

  std::vector<Value> values;
};

struct Operator {
  std::string_view name;
  // A newer version may have attributes that the translation would ignore.
  int newest_version;
  Results (*translate)(Call&);
  // What is left to the CPU, for docs/operators.md.
  std::string_view limits = {};
  // If not, its outputs hold no data.
  bool has_results = true;
};
using Operators = std::vector<Operator>;

// The families, each in the file of its name in operators/.
Operators control_operators();
Operators convolution_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators indexing_operators();
Operators matmul_operators();
Operators movement_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators ranking_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators scatter_operators();
Operators shape_operators();
Operators signal_operators();
Operators state_operators();

const std::map<std::string_view, Operator>& operators();
// Declines an operator or a version that is in none of the tables.
const Operator& find_operator(const Operation& node);

}  // namespace clpace::tflite
