// How variable tensors and resource variables become the state of a graph.
#include <algorithm>

#include "base/error.h"
#include "tflite/resources.h"
#include "tflite/tensors.h"
#include "tflite/translator.h"

namespace clpace::tflite {

Value Translator::claim_variable(int tensor) {
  const abi::Tensor& declared = model_.tensor(tensor);
  require(declared.is_variable && model_.producer(tensor) == nullptr,
          "its state is not a variable tensor");
  // The runtime may reorder nodes that only a variable tensor connects.
  int64_t uses = 0;
  for (const Operation& node : model_.nodes) {
    uses += std::count(node.inputs.begin(), node.inputs.end(), tensor);
  }
  require(uses == 1, "it shares its state with another operand");
  return define_stored(tensor,
                       add_variable({tensor}, stored_type(declared), outside_shape(tensor)));
}

void Translator::update_variable(int tensor, Value computed) {
  tensors_[tensor] = {std::nullopt, builder_.reshape(computed, shape(tensor))};
}

Value Translator::resource(const std::string& name) {
  if (resources_.count(name) > 0) return resources_.at(name);
  const auto found = model_.resources.first_values.find(name);
  require(found != model_.resources.first_values.end(), "CALL_ONCE does not set its variable");
  const Constant& first = found->second;
  return resources_[name] = is_assigned(model_, name) ? add_variable({abi::kAbsentTensor, name},
                                                                     first.type, first.view.shape)
                                                      : builder_.constant(first);
}

void Translator::assign_resource(const std::string& name, Value stored) {
  // A variable that is written before it is read carries nothing from call to call.
  const Value old = resources_.try_emplace(name, stored).first->second;
  require(
      builder_.type(stored) == builder_.type(old) && builder_.shape(stored) == builder_.shape(old),
      "it changes the type or the shape of a variable");
  resources_[name] = stored;
}

Value Translator::define_stored(int tensor, Value stored) {
  tensors_[tensor] = {stored};
  return computed(tensor);
}

Value Translator::add_variable(Variable variable, DType type, const Shape& shape) {
  require(element_count(shape) > 0, "its state is empty");
  state_inputs_.push_back(translation_.inputs.size());
  translation_.inputs.push_back(abi::kAbsentTensor);
  translation_.variables.push_back(std::move(variable));
  return builder_.input(type, shape);
}

void Translator::output_variables(const Subset& subset) {
  require(resources_.empty() || subset.nodes.size() == model_.nodes.size(),
          "resource variables are taken only with the whole model");
  // A run waits for the device by reading its results.
  require(translation_.variables.empty() || !translation_.outputs.empty(),
          "it updates state, and has no other result");
  for (const auto& [tensor, name] : translation_.variables) {
    builder_.output(tensor != abi::kAbsentTensor ? stored(tensor) : resources_.at(name));
    translation_.outputs.push_back(abi::kAbsentTensor);
  }
}

}  // namespace clpace::tflite
