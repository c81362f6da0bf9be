#pragma once

#include "ort/api.h"
#include "ort/model.h"

namespace clpace::ort {

// The nodes keep the order of nodes_of(). The weights still belong to the graph.
Model read_model(const OrtGraph* graph);
// For a branch of an If, a model of that node alone.
std::optional<Model> read_enclosing_if(const OrtGraph* graph);
std::vector<const OrtNode*> nodes_of(const OrtGraph* graph);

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
