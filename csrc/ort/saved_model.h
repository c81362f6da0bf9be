// A partition's nodes and weights as bytes, from which any clpace can plan for any size and device.
#pragma once

#include "ort/model.h"

namespace clpace::ort {

std::string save_model(const Model& model);
// The weights stay in `saved`. Throws Error if it is not what `save_model` returns.
Model load_model(const std::shared_ptr<const std::string>& saved);

// Of the nodes, their wiring and their constants, whatever the nodes' order and the inputs' sizes.
std::string digest_of(const Model& model);

}  // namespace clpace::ort
