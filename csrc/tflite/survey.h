#pragma once

#include <optional>

#include "tflite/model.h"

namespace clpace::tflite {

// What a trial translation of every node found.
struct Survey {
  // For each node, why it is left to the runtime. Empty if it can be taken.
  std::vector<std::string> reasons;
  // What stood in for the sizes that the model leaves open, if anything did.
  std::optional<int64_t> open_size;
};

// Also marks the model's folded nodes.
Survey survey(Model& model);

}  // namespace clpace::tflite
