#include "tflite/resources.h"

#include <algorithm>

#include "base/error.h"
#include "graph/limits.h"
#include "tflite/bodies.h"
#include "tflite/params.h"
#include "tflite/translator.h"

namespace clpace::tflite {
namespace {

bool has(const Model& model, std::string_view op) {
  return std::any_of(model.nodes.begin(), model.nodes.end(),
                     [&](const Operation& node) { return node.op == op; });
}

std::optional<int> initializer_of(const Model& model) {
  std::optional<int> subgraph;
  bool is_first = true;
  for (const Operation& node : model.nodes) {
    if (node.op == "CALL_ONCE") {
      require(is_first && node.params != nullptr,
              "CALL_ONCE is not the first to use the variables");
      subgraph = static_cast<const params::CallOnce*>(node.params)->subgraph;
    }
    if (subgraph || node.op == "READ_VARIABLE" || node.op == "ASSIGN_VARIABLE") is_first = false;
  }
  return subgraph;
}

std::map<std::string, Constant> first_values(const Model& initializer) {
  const Forecast forecast;
  Translator translator(initializer, forecast);
  std::map<std::string, Constant> values;
  for (const Operation& node : initializer.nodes) {
    if (node.op == "ASSIGN_VARIABLE") {
      require(node.inputs.size() == 2 && node.inputs[1] != abi::kAbsentTensor,
              "a value is missing");
      const auto value = translator.builder().known(translator.stored(node.inputs[1]));
      if (!value) decline("a first value is not a constant");
      values.insert_or_assign(resource_name(initializer, node), expandable(*value));
    } else if (node.op != "VAR_HANDLE") {
      translator.add(node);
    }
  }
  return values;
}

Resources takeable_resources(abi::Context& context, const Model& model) {
  const std::optional<int> initializer = initializer_of(model);
  Resources resources;
  bool has_first_values = false;
  for (int index = 1;; ++index) {
    const AcquiredSubgraph visit(context, index);
    if (visit.get() == nullptr) break;
    if (visit.get() == &context) return {};
    const Model other(*visit.get());
    if (index != initializer) {
      // Another delegate hides the nodes that it has taken.
      require(!has(other, "VAR_HANDLE") && !has(other, "DELEGATE"),
              "another subgraph may use the resource variables");
      continue;
    }
    try {
      resources.first_values = first_values(other);
    } catch (const Unsupported& reason) {
      decline("the subgraph of CALL_ONCE must run on the CPU: ", reason.what());
    }
    has_first_values = true;
  }
  require(!initializer || has_first_values, "CALL_ONCE names no other subgraph");
  resources.refusal.clear();
  return resources;
}

}  // namespace

Resources find_resources(abi::Context& context, const Model& model) {
  if (!has(model, "VAR_HANDLE")) return {"CALL_ONCE is taken only with resource variables"};
  try {
    return takeable_resources(context, model);
  } catch (const Unsupported& reason) {
    return {reason.what()};
  }
}

std::string resource_name(const Model& model, const Operation& node) {
  const bool has_handle = !node.inputs.empty() && node.inputs[0] != abi::kAbsentTensor;
  const Operation* source = has_handle ? model.producer(node.inputs[0]) : nullptr;
  if (source == nullptr || source->op != "VAR_HANDLE" || source->params == nullptr) {
    decline("its variable does not come from a VAR_HANDLE");
  }
  const auto& [container, name] = *static_cast<const params::VarHandle*>(source->params);
  return cat(container != nullptr ? container : "", '\0', name != nullptr ? name : "");
}

bool is_assigned(const Model& model, const std::string& name) {
  return std::any_of(model.nodes.begin(), model.nodes.end(), [&](const Operation& node) {
    return node.op == "ASSIGN_VARIABLE" && resource_name(model, node) == name;
  });
}

}  // namespace clpace::tflite
