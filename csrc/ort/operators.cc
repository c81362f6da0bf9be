#include "ort/operators.h"

#include <algorithm>

namespace clpace::ort {

Operator Operator::planning(std::vector<size_t> inputs) && {
  planned_inputs = std::move(inputs);
  return std::move(*this);
}

Operator Operator::folding(Folds when) && {
  folds = when;
  return std::move(*this);
}

Operator Operator::limited(Check new_check, std::string_view description) && {
  check = new_check;
  limits = description;
  return std::move(*this);
}

Operators folding(Operators family) {
  for (Operator& op : family) op.folds = std::max(op.folds, Folds::kOnKnownInputs);
  return family;
}

const std::map<std::string_view, Operator>& operators() {
  static const auto table = frontend::by_name<Operator>({attention_operators(),
                                                         control_operators(),
                                                         convolution_operators(),
                                                         elementwise_operators(),
                                                         fused_attention_operators(),
                                                         fused_layer_operators(),
                                                         indexing_operators(),
                                                         matmul_operators(),
                                                         movement_operators(),
                                                         normalization_operators(),
                                                         pooling_operators(),
                                                         quantization_operators(),
                                                         quantized_weights_operators(),
                                                         ranking_operators(),
                                                         recurrent_operators(),
                                                         reduction_operators(),
                                                         resize_operators(),
                                                         scatter_operators(),
                                                         shape_operators(),
                                                         signal_operators(),
                                                         warp_operators()});
  return table;
}

const Operator& operator_of(const Node& node) {
  const auto found = operators().find(node.op);
  require(found != operators().end(), "the operator is not implemented");
  return found->second;
}

}  // namespace clpace::ort
