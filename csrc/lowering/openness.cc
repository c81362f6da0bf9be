#include "lowering/openness.h"

#include "lowering/task.h"

namespace clpace {

Openness openness_of(const Task& task) {
  // The channels of an image or a head, and those that meet weights, are the model's own.
  const bool has_fixed_channels = has_constant_weights(task) || task.as<op::Conv>() ||
                                  task.as<op::Pool>() || task.as<op::Resample>() ||
                                  task.as<op::Warp>() || task.as<op::Recurrence>() ||
                                  task.as<op::Attention>() || !task.prologue.empty();
  return has_fixed_channels ? Openness::kRows : Openness::kAll;
}

bool has_constant_weights(const Task& task) {
  return (task.as<op::Conv>() || task.as<op::MatMul>()) && task.inputs[1].constant;
}

}  // namespace clpace
