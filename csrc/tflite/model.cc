#include "tflite/model.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/hash.h"
#include "tflite/tensors.h"

namespace clpace::tflite {
namespace {

constexpr int kNoProducer = -1;

Operation read_node(abi::Context& context, int index) {
  abi::Node* node = nullptr;
  abi::Registration* registration = nullptr;
  check(context.get_node(&context, index, &node, &registration), "describe a node");

  Operation operation;
  operation.runtime_index = index;
  operation.is_custom =
      registration->builtin_code == kCustomCode && registration->custom_name != nullptr;
  operation.op =
      operation.is_custom ? registration->custom_name : builtin_name(registration->builtin_code);
  operation.version = registration->version;
  operation.inputs.assign(node->inputs->begin(), node->inputs->end());
  operation.outputs.assign(node->outputs->begin(), node->outputs->end());
  if (node->intermediates != nullptr) {
    operation.intermediates.assign(node->intermediates->begin(), node->intermediates->end());
  }
  operation.params = node->builtin_data;
  if (operation.is_custom && node->custom_data != nullptr) {
    operation.custom_params = {static_cast<const char*>(node->custom_data),
                               static_cast<size_t>(node->custom_data_size)};
  }
  return operation;
}

}  // namespace

void check(abi::Status status, const char* action) {
  if (status != abi::Status::kOk) fail("the runtime could not ", action);
}

void* memory_of(const Model& model, int tensor) {
  void* data = model.tensor(tensor).data;
  if (data == nullptr) fail("tensor ", tensor, " has no memory: allocate tensors first");
  return data;
}

Model::Model(abi::Context& context)
    : context_(context),
      producers_(context.tensor_count, kNoProducer),
      is_output_(context.tensor_count) {
  abi::IntArray* plan = nullptr;
  check(context.get_execution_plan(&context, &plan), "list the model's nodes");
  for (const int index : *plan) {
    nodes.push_back(read_node(context, index));
    for (const int output : nodes.back().outputs) {
      if (output != abi::kAbsentTensor) producers_[output] = static_cast<int>(nodes.size()) - 1;
    }
  }
  // A delegate is not told the model's outputs, but they are those of all its nodes together.
  for (const Subset& whole : subsets(identity_order(nodes.size()))) {
    for (const int output : whole.outputs) is_output_[output] = true;
  }
}

const Operation* Model::producer(int tensor) const {
  return producers_[tensor] == kNoProducer ? nullptr : &nodes[producers_[tensor]];
}

bool Model::is_folded(int tensor) const {
  return producer(tensor) != nullptr && producer(tensor)->is_folded;
}

std::string Model::digest() const {
  std::string text;
  for (const Operation& node : nodes) {
    text += cat(node.op, node.inputs, node.outputs);
    for (const int index : node.inputs) {
      // A sparse tensor stores fewer bytes than it may declare.
      if (index == abi::kAbsentTensor || tensor(index).sparsity != nullptr) continue;
      if (is_constant(tensor(index)))
        text += clpace::digest(tensor(index).data, tensor(index).bytes);
    }
  }
  return clpace::digest(text);
}

std::string Model::name_of(const Operation& node) const {
  const bool has_output = !node.outputs.empty() && node.outputs[0] != abi::kAbsentTensor;
  const char* name = has_output ? tensor(node.outputs[0]).name : nullptr;
  return name != nullptr && *name != '\0' ? name : cat("node ", node.runtime_index);
}

std::vector<int> Model::runtime_indices(const std::vector<int>& chosen) const {
  std::vector<int> indices = chosen;
  for (int& index : indices) index = nodes[index].runtime_index;
  return indices;
}

std::vector<Subset> Model::subsets(const std::vector<int>& chosen) const {
  if (chosen.empty()) return {};
  std::unordered_map<int, int> positions;
  for (const int position : chosen) positions[nodes[position].runtime_index] = position;

  abi::DelegateParams* previews = nullptr;
  int count = 0;
  const OwnedIntArray indices = make_int_array(runtime_indices(chosen));
  check(context_.preview_partitions(&context_, indices.get(), &previews, &count),
        "partition the model");

  std::vector<Subset> result(count);
  for (int i = 0; i < count; ++i) {
    for (const int index : *previews[i].nodes) result[i].nodes.push_back(positions.at(index));
    std::sort(result[i].nodes.begin(), result[i].nodes.end());
    result[i].inputs.assign(previews[i].inputs->begin(), previews[i].inputs->end());
    result[i].outputs.insert(previews[i].outputs->begin(), previews[i].outputs->end());
  }
  return result;
}

}  // namespace clpace::tflite
