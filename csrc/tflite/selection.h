#pragma once

#include "frontend/placement.h"
#include "tflite/kernel.h"

namespace clpace::tflite {

// What a trial translation of every node found.
struct Survey {
  frontend::Placement placement;
  Forecast forecast;
};

// Also marks the model's folded nodes.
Survey survey(Model& model);

// What is taken of one subgraph.
struct Selection {
  std::vector<std::unique_ptr<Kernel>> kernels;
  // If there are none, the report that says why.
  std::unique_ptr<Partition> empty_report;
};

// Takes the supported nodes in the partitions that pay, and plans those.
Selection select_nodes(std::shared_ptr<Model> model, std::shared_ptr<Backend> backend);

}  // namespace clpace::tflite
