#include "ort/translate.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "ort/operators.h"

namespace clpace::ort {
namespace {

DType computed_as(DType type) { return type == DType::kF16 ? DType::kF32 : type; }

class Translator {
 public:
  void bind(const Tensor* tensor, const Argument& argument) {
    const DType type = tensor->known_type();
    if (argument.sizes) return define(tensor, b_.sizes(argument.shape, *argument.sizes, type));
    define(tensor, argument.value ? b_.constant(*argument.value) : b_.input(type, argument.shape));
  }

  void add(const Node& node, int origin) {
    const Operator& op = operator_of(node);
    b_.set_origin(origin);
    Call call{b_, node};
    call.follow = [&](const Branch& branch) { return follow(branch, origin); };
    for (const Tensor* input : node.inputs) {
      call.inputs.push_back(input ? std::optional(operand(input, op.types)) : std::nullopt);
    }
    define(node.outputs.at(0), op.translate(call));
    for (size_t i = 1; i < node.outputs.size(); ++i) {
      if (!node.outputs[i]) continue;
      require(call.further_outputs.count(i) > 0, "output ", i, " is not implemented");
      define(node.outputs[i], call.further_outputs.at(i));
    }
  }

  Graph finish(const std::vector<const Tensor*>& outputs) && {
    for (const Tensor* output : outputs) b_.output(b_.cast(value_of(output), output->known_type()));
    return std::move(b_).finish();
  }

 private:
  std::vector<Value> follow(const Branch& branch, int origin) {
    for (const Node& node : branch.nodes) naming(node, [&] { add(node, origin); });
    std::vector<Value> results;
    results.reserve(branch.outputs.size());
    for (const Tensor* output : branch.outputs) results.push_back(value_of(output));
    return results;
  }

  void define(const Tensor* tensor, Value value) {
    if (tensor) values_[tensor] = b_.cast(value, computed_as(tensor->known_type()));
  }

  Value value_of(const Tensor* tensor) {
    if (tensor->constant && values_.count(tensor) == 0) {
      define(tensor, b_.constant(*tensor->constant));
    }
    return values_.at(tensor);
  }

  Value operand(const Tensor* tensor, Types types) {
    const Value value = value_of(tensor);
    const bool is_narrow = is_narrow_integer(b_.type(value));
    return types == Types::kNumber && is_narrow ? b_.cast(value, DType::kI32) : value;
  }

  Builder b_;
  std::unordered_map<const Tensor*, Value> values_;
};

// Adds what must be known for the node to be translated, and for those of its outputs to be known
// that are listed already.
void add_planned(const Node& node, std::set<const Tensor*>& planned) {
  const auto is_planned = [&](const Tensor* tensor) { return tensor && planned.count(tensor) > 0; };
  const Operator& op = operator_of(node);
  for (const size_t index : op.planned_inputs) planned.insert(node.input(index));
  for (const Branch& branch : node.branches) {
    for (size_t i = 0; i < branch.outputs.size(); ++i) {
      if (node.has_output(i) && is_planned(node.outputs[i])) planned.insert(branch.outputs[i]);
    }
    for (auto at = branch.nodes.rbegin(); at != branch.nodes.rend(); ++at)
      add_planned(*at, planned);
  }
  if (node.branches.empty() && op.folds != Folds::kAlways &&
      std::any_of(node.outputs.begin(), node.outputs.end(), is_planned)) {
    planned.insert(node.inputs.begin(), node.inputs.end());
  }
}

}  // namespace

std::vector<bool> find_planned_inputs(const Subgraph& subgraph) {
  std::set<const Tensor*> planned;
  for (auto at = subgraph.nodes.rbegin(); at != subgraph.nodes.rend(); ++at) {
    add_planned(**at, planned);
  }
  const auto is_planned = [&](const Tensor* tensor) { return planned.count(tensor) > 0; };
  std::vector<bool> result(subgraph.inputs.size());
  std::transform(subgraph.inputs.begin(), subgraph.inputs.end(), result.begin(), is_planned);
  return result;
}

Graph translate(const Subgraph& subgraph, const std::vector<Argument>& arguments) {
  Translator translator;
  for (size_t i = 0; i < arguments.size(); ++i) translator.bind(subgraph.inputs[i], arguments[i]);
  int origin = 0;
  for (const Node* node : subgraph.nodes) {
    const auto add = [&] { translator.add(*node, origin++); };
    subgraph.nodes.size() == 1 ? add() : naming(*node, add);
  }
  return std::move(translator).finish(subgraph.outputs);
}

std::optional<std::vector<Argument>> fixed_arguments(const Subgraph& subgraph) {
  const std::vector<bool> planned = find_planned_inputs(subgraph);
  std::vector<Argument> arguments;
  for (const Tensor* input : subgraph.inputs) {
    if (planned[arguments.size()] || !input->has_fixed_shape()) return std::nullopt;
    arguments.push_back({input->shape.value_or(Shape())});
  }
  return arguments;
}

}  // namespace clpace::ort
