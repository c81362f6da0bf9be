#include "ort/model.h"

#include <algorithm>

#include "base/error.h"

namespace clpace::ort {

void Tensor::add_consumer(int index, const Node& node) {
  consumers.push_back(index);
  if (node.op == "Cast" && node.has_output(0) && node.outputs[0]->type == DType::kF32)
    ++casts_to_float;
}

bool Tensor::has_fixed_shape() const {
  return shape && std::all_of(shape->begin(), shape->end(), [](int64_t size) { return size >= 0; });
}

DType Tensor::known_type() const {
  if (!type) {
    decline(name, " is not a tensor of float32, float16, int8, uint8, int32, int64 or bool");
  }
  return *type;
}

const Attribute* Node::find(const std::string& key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? nullptr : &found->second;
}

int64_t Node::integer(const std::string& key, int64_t otherwise) const {
  const Attribute* attribute = find(key);
  require(!attribute || !attribute->integers.empty(), key, " is not an integer");
  return attribute ? attribute->integers[0] : otherwise;
}

bool Node::flag(const std::string& key, bool otherwise) const {
  return integer(key, otherwise ? 1 : 0) != 0;
}

float Node::real(const std::string& key, float otherwise) const {
  const Attribute* attribute = find(key);
  require(!attribute || !attribute->reals.empty(), key, " is not a float");
  return attribute ? attribute->reals[0] : otherwise;
}

std::string Node::text(const std::string& key, const std::string& otherwise) const {
  const Attribute* attribute = find(key);
  return attribute && !attribute->text.empty() ? attribute->text : otherwise;
}

std::vector<int64_t> Node::integers(const std::string& key, std::vector<int64_t> otherwise) const {
  const Attribute* attribute = find(key);
  if (attribute && !attribute->integers.empty()) return attribute->integers;
  return otherwise;
}

std::vector<ModelNode> Model::describe() const {
  std::vector<ModelNode> described;
  described.reserve(nodes.size());
  for (const Node& node : nodes) described.push_back({node.name, node.op});
  return described;
}

std::vector<std::string> Subgraph::edge_names() const {
  std::vector<std::string> names;
  for (const auto* edge : {&inputs, &outputs}) {
    for (const Tensor* tensor : *edge) names.push_back(tensor->name);
  }
  return names;
}

Subgraph Subgraph::of(const Model& model, const std::vector<int>& members) {
  const auto is_outside = [&](int index) {
    return !std::binary_search(members.begin(), members.end(), index);
  };
  Subgraph subgraph;
  for (const int index : members) {
    const Node& node = model.nodes[index];
    subgraph.nodes.push_back(&node);
    for (const Tensor* input : node.inputs) {
      if (input && !input->constant && is_outside(input->producer))
        subgraph.inputs.push_back(input);
    }
    for (const Tensor* output : node.outputs) {
      if (output && (output->is_graph_output ||
                     std::any_of(output->consumers.begin(), output->consumers.end(), is_outside))) {
        subgraph.outputs.push_back(output);
      }
    }
  }
  for (auto* edge : {&subgraph.inputs, &subgraph.outputs}) {
    std::sort(edge->begin(), edge->end(), [](auto* a, auto* b) { return a->name < b->name; });
    edge->erase(std::unique(edge->begin(), edge->end()), edge->end());
  }
  return subgraph;
}

Subgraph Subgraph::of(const Node& node) {
  Subgraph alone{{&node}};
  for (const Tensor* input : node.inputs) {
    const bool is_new = std::count(alone.inputs.begin(), alone.inputs.end(), input) == 0;
    if (input && !input->constant && is_new) alone.inputs.push_back(input);
  }
  for (const Tensor* output : node.outputs) {
    if (output) alone.outputs.push_back(output);
  }
  return alone;
}

}  // namespace clpace::ort
