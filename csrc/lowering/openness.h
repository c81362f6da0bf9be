#pragma once

namespace clpace {

struct Task;

// Which of a task's sizes may change without a change in its kernel's source, or in the buffers of
// its weights. A size of 0 or 1 is a case of its own, since it changes the graph.
enum class Openness {
  // The kernel may count on any size's alignment.
  kNone,
  // Any but the number of channels.
  kRows,
  // The kernel asks at run time whether its quads are vectors.
  kAll,
};

// What a task needs in a graph whose sizes change. A wrong guess costs a build, and nothing else.
Openness openness_of(const Task& task);

// Whether its second input is the constant filter or matrix of a product.
bool has_constant_weights(const Task& task);

}  // namespace clpace
