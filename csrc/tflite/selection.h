#pragma once

#include <memory>

#include "tflite/kernel.h"

namespace clpace::tflite {

// What is taken of one subgraph.
struct Selection {
  std::vector<std::unique_ptr<Kernel>> kernels;
  // If there are none, the report that says why.
  std::unique_ptr<Partition> empty_report;
};

// Takes the supported nodes in the partitions that repay their transfers, and plans those. A model
// that is supported whole is always taken, unless it is only the body of a loop or a branch.
Selection select_nodes(const std::shared_ptr<Model>& model, const std::shared_ptr<Backend>& backend,
                       bool is_body);

}  // namespace clpace::tflite
