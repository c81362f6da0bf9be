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

const Operators& operators() {
  static const Operators table = [] {
    Operators all;
    for (const Operators& family :
         {einsum_operators(), elementwise_operators(), indexing_operators(), layer_operators(),
          normalization_operators(), quantization_operators(), reduction_operators(),
          resize_operators(), shape_operators()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
    return all;
  }();
  return table;
}

const Operator& operator_of(const Node& node) {
  const Operators& table = operators();
  const auto found =
      std::lower_bound(table.begin(), table.end(), node.op,
                       [](const Operator& op, const std::string& name) { return op.name < name; });
  require(found != table.end() && found->name == node.op, "the operator is not implemented");
  return *found;
}

}  // namespace clpace::ort
