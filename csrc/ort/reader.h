#pragma once

#include "ort/api.h"
#include "ort/model.h"

namespace clpace::ort {

// The nodes keep the order of nodes_of(). The weights still belong to the graph.
Model read_model(const OrtGraph* graph);
std::vector<const OrtNode*> nodes_of(const OrtGraph* graph);

// The whole model, with the inputs and outputs of the node that stands for it.
Subgraph read_fused(const Model& model, const OrtNode* fused);

Shape shape_of(const OrtValue* value);

}  // namespace clpace::ort
