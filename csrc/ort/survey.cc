// Which nodes can be translated before their sizes are known.
#include <algorithm>
#include <set>

#include "ort/operators.h"
#include "ort/selection.h"
#include "ort/translate.h"

namespace clpace::ort {
namespace {

// Anything larger is data, which would call for a new plan at every run.
constexpr int64_t kMaxPlannedElements = int64_t{2} * kMaxRank;

void check_definition(const Node& node, const Operator& op) {
  require(node.version >= op.first_version && node.version <= op.last_version,
          "the definition of opset ", node.version, " is not implemented");
  require(node.input(0) && (op.needs_first_output ? node.has_output(0) : !node.outputs.empty()),
          "its first input or output is missing");
  for (const auto* tensors : {&node.inputs, &node.outputs}) {
    for (const Tensor* tensor : *tensors) {
      if (!tensor) continue;
      tensor->known_type();
      require(!tensor->shape || tensor->shape->size() <= kMaxRank, tensor->name, " has more than ",
              kMaxRank, " axes");
    }
  }
  const DType type = node.input(0)->known_type();
  require(op.types == Types::kAny || is_float(type) ||
              (op.types == Types::kNumber && type != DType::kBool),
          "it is not implemented for ", name_of(type));
  if (op.check) op.check(node);
}

bool is_small(const Tensor& tensor) {
  int64_t count = 1;
  for (const int64_t size : tensor.shape.value_or(Shape{-1})) {
    if (size < 0 || size > kMaxPlannedElements) return false;
    count *= size;
  }
  return count <= kMaxPlannedElements;
}

// Follows which tensors have a value when a plan is made, through the nodes in order.
class KnownValues {
 public:
  void check_planned_inputs(const Node& node, const Operator& op) const {
    for (const size_t index : op.planned_inputs) {
      const Tensor* input = node.input(index);
      if (input && on_device_.count(input) > 0 && folded_.count(input) == 0) {
        decline("its input ", input->name, " shapes the result, but is computed from data");
      }
    }
  }

  void take(const Node& node, const Operator& op) {
    on_device_.insert(node.outputs.begin(), node.outputs.end());
    if (folds(node, op)) folded_.insert(node.outputs.begin(), node.outputs.end());
  }

 private:
  bool folds(const Node& node, const Operator& op) const {
    if (op.folds == Folds::kAlways) return true;
    if (op.folds == Folds::kNever) return false;
    if (op.folds == Folds::kOnKnownIntegers && is_float(node.input(0)->known_type())) return false;
    return std::all_of(node.inputs.begin(), node.inputs.end(), [&](const Tensor* input) {
      if (!input || input->constant) return true;
      return on_device_.count(input) > 0 ? folded_.count(input) > 0 : is_small(*input);
    });
  }

  std::set<const Tensor*> on_device_;
  std::set<const Tensor*> folded_;
};

}  // namespace

frontend::Placement survey(const Model& model, const DeviceFacts& device) {
  KnownValues known;
  return frontend::Placement(model.describe(), model.is_nested, [&](int index) {
    const Node& node = model.nodes[index];
    require(node.provider.empty(), "it belongs to ", node.provider);
    const Operator& op = operator_of(node);
    check_definition(node, op);
    known.check_planned_inputs(node, op);
    const Subgraph alone = Subgraph::of(model, {index});
    if (const auto arguments = fixed_arguments(alone)) {
      check_fits(translate(alone, *arguments), device);
    }
    known.take(node, op);
  });
}

}  // namespace clpace::ort
