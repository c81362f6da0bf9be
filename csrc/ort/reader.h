#pragma once

#include "ort/api.h"
#include "ort/model.h"

namespace clpace::ort {

// The nodes keep the order of nodes_of(). The weights still belong to the graph.
Model read_model(const OrtGraph* graph);
// For a branch of an If, a model of that node alone.
std::optional<Model> read_enclosing_if(const OrtGraph* graph);
std::vector<const OrtNode*> nodes_of(const OrtGraph* graph);

// This attribute may hold a whole model, so read_model leaves it out. Empty if there is none.
inline constexpr const char* kContextOperator = "com.microsoft.EPContext";
inline constexpr const char* kContextData = "ep_cache_context";
std::string read_context_data(const OrtNode* node);

// Where the node that stands for a subgraph has each of that one's inputs and outputs.
struct Slots {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
};
Slots find_slots(const Subgraph& subgraph, const OrtNode* fused);

// A tensor's contents, which still belong to ONNX Runtime.
struct TensorData {
  explicit TensorData(const OrtValue* value);
  Shape shape() const { return {sizes, sizes + rank}; }

  int type = 0;
  const int64_t* sizes = nullptr;
  size_t rank = 0;
  const void* data;
};

}  // namespace clpace::ort
