#pragma once

#include <functional>

#include "graph/builder.h"

// Runs a recurrent layer's cell through time: as one launch if the layer is small, and otherwise as
// ordinary nodes for each step.
namespace clpace::compose {

// What a cell computes with. `b` need not be the builder of the layer's own graph.
struct Step {
  Builder& b;
  // [directions, batch, size]
  std::vector<Value> states;
  // A tensor of the layer's graph, in `b`. One of rank 4 is [time, directions, batch, size], and
  // comes without its first axis.
  std::function<Value(Value)> see;
};

struct TimeLoop {
  // Gives the next states.
  std::function<std::vector<Value>(const Step&)> cell;
  std::vector<Value> states;
  Size steps = 0;
  // Of the first direction. A second one always runs backwards.
  bool backwards = false;
  // How many weights the cell multiplies by, in one direction.
  int64_t weight_count = 0;
  // Whether the cell is no more than op::Recurrence allows.
  bool fits_one_launch = true;
  // If not, only the first state's last value is returned.
  bool returns_all_states = true;
};

struct Unfolded {
  // The first state after each step: [time, directions, batch, size].
  Value sequence;
  std::vector<Value> last_states;
};

Unfolded unfold(Builder& b, const TimeLoop& loop);

}  // namespace clpace::compose
