#pragma once

#include "tflite/translator.h"

namespace clpace::tflite {

// What a trial translation of every node found.
struct Survey {
  // For each node, why it is left to the runtime. Empty if it can be taken.
  std::vector<std::string> reasons;
  Forecast forecast;
};

// Also marks the model's folded nodes.
Survey survey(Model& model);

}  // namespace clpace::tflite
