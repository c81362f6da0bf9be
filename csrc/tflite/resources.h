#pragma once

#include "tflite/model.h"

// Resource variables. The runtime keeps them where no delegate can reach, and any subgraph can ask
// for one by name. So they are taken only if nothing on the CPU will ever touch them.
namespace clpace::tflite {

// Looks through the model's other subgraphs. Only while the delegate is being applied.
Resources find_resources(abi::Context& context, const Model& model);

// The container and the name of the variable behind a node's first input.
std::string resource_name(const Model& model, const Operation& node);
bool is_assigned(const Model& model, const std::string& name);

}  // namespace clpace::tflite
