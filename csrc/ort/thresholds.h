#pragma once

#include "ort/model.h"

namespace clpace::ort {

// The constants that a single number is compared with, where nothing else reads it. Such a number
// selects a mode, as a sample rate does, and its values on the same side of each share a plan.
class Thresholds {
 public:
  static std::optional<Thresholds> of(const Model& model, const Tensor& number);

  // Whether a comparison could tell these two values of the number apart.
  bool separate(const void* a, const void* b) const;

 private:
  DType type_ = DType::kF32;
  std::vector<std::vector<std::byte>> constants_;
};

}  // namespace clpace::ort
