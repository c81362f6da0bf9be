#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/tensor.h"
#include "tflite/abi.h"

namespace clpace::tflite {

inline constexpr int kCustomCode = 32;
inline constexpr int kDelegateCode = 51;
std::string builtin_name(int code);

struct Body;

// A node of the model.
struct Operation {
  int runtime_index = 0;
  std::string op;  // the builtin's or the custom operator's name
  bool is_custom = false;
  int version = 1;
  std::vector<int> inputs;
  std::vector<int> outputs;
  // Tensors without data, which hold the quantization of inner results.
  std::vector<int> intermediates;
  const void* params = nullptr;
  std::string_view custom_params;
  // Its results depend on nothing but constants and shapes. Whichever partition reads them computes
  // them while it is planned, wherever the node itself ends up.
  bool is_folded = false;
  // A composite's body, or an IF's branches for true and for false; or else why they are missing.
  std::vector<std::shared_ptr<const Body>> bodies;
  std::string why_no_bodies = "its subgraphs cannot be read";
};

// Nodes that the runtime would run as one, by their position in Model::nodes.
struct Subset {
  std::vector<int> nodes;
  std::vector<int> inputs;
  std::set<int> outputs;  // the tensors that are read elsewhere
};

// The resource variables of a subgraph.
struct Resources {
  // Why they stay on the CPU; empty if they need not.
  std::string refusal = "only the main subgraph's resource variables are taken";
  // What CALL_ONCE assigns, by container and name.
  std::map<std::string, Constant> first_values;
};

// One subgraph of the model. The runtime shows its nodes only while the delegate is being applied,
// so they are kept here for planning again after a resize.
class Model {
 public:
  explicit Model(abi::Context& context);

  const abi::Context& context() const { return context_; }
  bool has_tensor(int index) const {
    return index >= 0 && static_cast<size_t>(index) < context_.tensor_count;
  }
  const abi::Tensor& tensor(int index) const { return context_.tensors[index]; }
  // Null for inputs and constants.
  const Operation* producer(int tensor) const;
  bool is_folded(int tensor) const;
  bool is_model_output(int tensor) const { return is_output_[tensor]; }
  std::string name_of(const Operation& node) const;
  // Of its operators, their wiring and their constants, whatever the sizes of its inputs.
  std::string digest() const;

  // How the runtime would group these nodes. Only while the delegate is being applied.
  std::vector<Subset> subsets(const std::vector<int>& chosen) const;
  std::vector<int> runtime_indices(const std::vector<int>& chosen) const;

  // In execution order.
  std::vector<Operation> nodes;
  Resources resources;
  bool is_nested = false;  // the body of a loop or a branch

 private:
  abi::Context& context_;
  std::vector<int> producers_;
  std::vector<bool> is_output_;
};

// A subgraph that a node calls, with its tensors for the node's operands and results.
struct Body {
  Model model;
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// Throws Error if the tensor has none.
void* memory_of(const Model& model, int tensor);

// Throws Error unless the runtime's call succeeded.
void check(abi::Status status, const char* action);

}  // namespace clpace::tflite
