#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/partition.h"

namespace clpace::ort {

struct Node;

// What the model declares about a value.
struct Tensor {
  static constexpr int kNoProducer = -1;

  std::string name;
  std::optional<DType> type;   // nothing if clpace has no such type
  std::optional<Shape> shape;  // nothing if the rank is unknown; a symbolic size is -1
  std::optional<Constant> constant;
  int producer = kNoProducer;
  std::vector<int> consumers;
  bool is_graph_output = false;
  // How many of the consumers are casts to float32.
  size_t casts_to_float = 0;

  void add_consumer(int index, const Node& node);
  bool is_only_cast_to_float() const {
    return !is_graph_output && casts_to_float > 0 && casts_to_float == consumers.size();
  }
  bool has_fixed_shape() const;
  // Declines a type that clpace does not have.
  DType known_type() const;
};

// Only the member of the attribute's own type is set. A single number is a list of one.
struct Attribute {
  std::vector<int64_t> integers;
  std::vector<float> reals;
  std::string text;  // in a list of strings, a null character ends each
  std::optional<Constant> tensor;
};

// One side of an If. Its nodes read the enclosing graph's own tensors.
struct Branch {
  std::vector<Node> nodes;
  std::vector<const Tensor*> outputs;
};

struct Node {
  std::string name;
  std::string op;  // outside the default domain, the domain and a dot come first
  int version = 0;
  std::string provider;  // who has taken it already
  // Optional inputs and outputs that the model leaves out are null.
  std::vector<const Tensor*> inputs;
  std::vector<const Tensor*> outputs;
  // The producers of its inputs, and of what its subgraphs read.
  std::vector<int> predecessors;
  std::map<std::string, Attribute> attributes;
  // An If's, for false and for true. What they read from outside follows its condition as inputs.
  std::vector<Branch> branches;

  const Tensor* input(size_t index) const {
    return index < inputs.size() ? inputs[index] : nullptr;
  }
  bool has_output(size_t index) const { return index < outputs.size() && outputs[index]; }

  int64_t integer(const std::string& key, int64_t otherwise) const;
  bool flag(const std::string& key, bool otherwise = false) const;
  float real(const std::string& key, float otherwise) const;
  std::string text(const std::string& key, const std::string& otherwise) const;
  std::vector<int64_t> integers(const std::string& key, std::vector<int64_t> otherwise = {}) const;
  const Attribute* find(const std::string& key) const;
};

// A copy of one of ONNX Runtime's graphs, which live only as long as the call that passes them.
struct Model {
  Model() = default;
  Model(Model&&) = default;  // Not copied, as nodes point at tensors.

  std::vector<Node> nodes;                // in topological order
  std::map<std::string, Tensor> tensors;  // by name, which in a branch gets a prefix
  bool is_nested = false;                 // the body of an If, a Loop or a Scan

  std::vector<ModelNode> describe() const;
};

// Nodes that become one graph, in topological order, and the tensors at their edge, by name.
struct Subgraph {
  std::vector<const Node*> nodes;
  std::vector<const Tensor*> inputs;
  std::vector<const Tensor*> outputs;

  // The inputs' names and then the outputs', which tell the subgraph from its graph's others.
  std::vector<std::string> edge_names() const;

  // `members` are ascending indices of the model's nodes.
  static Subgraph of(const Model& model, const std::vector<int>& members);
  // With all of its outputs.
  static Subgraph of(const Node& node);
};

// Of nodes or of tensors.
template <typename Named>
std::vector<std::string> names_of(const std::vector<const Named*>& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const Named* item : items) names.push_back(item->name);
  return names;
}

}  // namespace clpace::ort
