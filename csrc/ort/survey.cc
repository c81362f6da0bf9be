// Which nodes can be translated before their sizes are known.
#include <algorithm>
#include <set>

#include "ort/operators.h"
#include "ort/selection.h"
#include "ort/thresholds.h"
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
  explicit KnownValues(const Model& model) : model_(model) {}

  void check_planned_inputs(const Node& node, const Operator& op) const {
    for (const size_t index : op.planned_inputs) {
      const Tensor* input = node.input(index);
      if (input && on_device_.count(input) > 0 && folded_.count(input) == 0) {
        decline("its input ", input->name, " shapes the result, but is computed from data");
      }
    }
  }

  // Whether a plan could not be made for the value, or would be made for too many.
  bool is_unsettled(const Tensor* tensor) const {
    return on_device_.count(tensor) > 0 &&
           (folded_.count(tensor) == 0 || varying_.count(tensor) > 0);
  }

  void take(const Node& node) {
    for (const Branch& branch : node.branches) {
      for (const Node& inner : branch.nodes) take(inner);
    }
    take_outputs(node);
  }

  void take_outputs(const Node& node) {
    on_device_.insert(node.outputs.begin(), node.outputs.end());
    if (!folds(node, operator_of(node))) return;
    folded_.insert(node.outputs.begin(), node.outputs.end());
    if (varies(node)) varying_.insert(node.outputs.begin(), node.outputs.end());
  }

 private:
  bool folds(const Node& node, const Operator& op) const {
    if (!node.branches.empty())
      return gives_known(node.branches[0]) && gives_known(node.branches[1]);
    if (op.folds == Folds::kAlways) return true;
    if (op.folds == Folds::kNever) return false;
    if (op.folds == Folds::kOnKnownIntegers && is_float(node.input(0)->known_type())) return false;
    return std::all_of(node.inputs.begin(), node.inputs.end(), [&](const Tensor* input) {
      if (!input || input->constant) return true;
      return on_device_.count(input) > 0 ? folded_.count(input) > 0 : is_small(*input);
    });
  }

  bool gives_known(const Branch& branch) const {
    return std::all_of(branch.outputs.begin(), branch.outputs.end(), [&](const Tensor* output) {
      return output->constant || folded_.count(output) > 0;
    });
  }

  // Whether it follows from a number that may differ in every run, as a counter does.
  bool varies(const Node& node) const {
    if (operator_of(node).folds == Folds::kAlways) return false;
    return std::any_of(node.inputs.begin(), node.inputs.end(), [&](const Tensor* input) {
      if (!input || input->constant || on_device_.count(input) > 0)
        return varying_.count(input) > 0;
      return input->type != DType::kBool && !Thresholds::of(model_, *input);
    });
  }

  const Model& model_;
  std::set<const Tensor*> on_device_;
  std::set<const Tensor*> folded_;
  std::set<const Tensor*> varying_;
};

void check_node(const Node& node, const DeviceFacts& device) {
  require(node.provider.empty(), "it belongs to ", node.provider);
  check_definition(node, operator_of(node));
  if (!node.branches.empty()) return;
  const Subgraph alone = Subgraph::of(node);
  if (const auto arguments = fixed_arguments(alone))
    check_fits(translate(alone, *arguments), device);
}

void check_branches(const Node& node, const DeviceFacts& device, KnownValues& known) {
  for (const Branch& branch : node.branches) {
    for (const Node& inner : branch.nodes) {
      require(inner.provider.empty(), "its branches are placed on their own");
      naming(inner, [&] {
        check_node(inner, device);
        known.check_planned_inputs(inner, operator_of(inner));
        check_branches(inner, device, known);
      });
      known.take_outputs(inner);
    }
    for (const Tensor* output : branch.outputs) output->known_type();
  }
}

}  // namespace

frontend::Placement survey(const Model& model, const DeviceFacts& device) {
  KnownValues known(model);
  return frontend::Placement(model.describe(), model.is_nested, [&](int index) {
    const Node& node = model.nodes[index];
    check_node(node, device);
    if (node.branches.empty()) {
      known.check_planned_inputs(node, operator_of(node));
    } else {
      // An If can wait for whatever it needs from outside.
      KnownValues inside(model);
      check_branches(node, device, inside);
    }
    known.take(node);
  });
}

void check_definitions(const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    naming(node, [&] { check_definition(node, operator_of(node)); });
    for (const Branch& branch : node.branches) check_definitions(branch.nodes);
  }
}

std::vector<bool> find_waiting_nodes(const Model& model, const frontend::Placement& placement) {
  KnownValues known(model);
  std::vector<bool> waits(model.nodes.size());
  for (const int index : placement.taken()) {
    if (!model.nodes[index].branches.empty()) {
      const Subgraph alone = Subgraph::of(model.nodes[index]);
      const std::vector<bool> planned = find_planned_inputs(alone);
      for (size_t i = 0; i < planned.size(); ++i) {
        if (planned[i] && known.is_unsettled(alone.inputs[i])) waits[index] = true;
      }
    }
    known.take(model.nodes[index]);
  }
  return waits;
}

}  // namespace clpace::ort
