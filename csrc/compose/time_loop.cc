#include "compose/time_loop.h"

#include <algorithm>
#include <map>
#include <memory>

#include "base/error.h"
#include "compose/movement.h"

namespace clpace::compose {
namespace {

constexpr int kTime = 0;
constexpr int kDirection = 1;

// In one launch, a single work group reads all the weights for each step of a batch row. Beyond
// these counts, the launches of a step should cost less than that.
constexpr int64_t kMostWeightsForOneStep = 1U << 13U;
constexpr int64_t kMostWeights = 1U << 18U;
constexpr int64_t kMostWeightsOverBatch = 1U << 22U;
// An LSTM of this size fills the local memory that OpenCL promises.
constexpr int64_t kLargestStateInOneLaunch = 1024;
// Every launch takes time to plan.
constexpr int64_t kManySteps = 256;
constexpr int64_t kMaxUnrolledSteps = 4096;

bool suits_one_launch(const Builder& b, const TimeLoop& loop) {
  const auto is_too_large = [&](Value state) {
    return b.shape(state).back() > kLargestStateInOneLaunch;
  };
  if (!loop.fits_one_launch || std::any_of(loop.states.begin(), loop.states.end(), is_too_large)) {
    return false;
  }
  const Size batch = b.shape(loop.states[0])[1];
  return (loop.weight_count <= (loop.steps == 1 ? kMostWeightsForOneStep : kMostWeights) &&
          loop.weight_count * batch <= kMostWeightsOverBatch) ||
         loop.steps > kManySteps;
}

Value at(Builder& b, Value x, int axis, Size index) {
  return remove_axes(b, slice_axis(b, x, axis, index, 1), {axis});
}

// Applies a function to each direction of a sequence, and tells it whether that runs backwards.
Value each_direction(Builder& b, Value sequence, bool first_backwards,
                     const std::function<Value(Value, bool)>& apply) {
  std::vector<Value> parts(b.shape(sequence)[kDirection]);
  for (int i = 0; i < static_cast<int>(parts.size()); ++i) {
    parts[i] = apply(slice_axis(b, sequence, kDirection, i, 1), first_backwards || i > 0);
  }
  return b.concat(parts, kDirection);
}

Unfolded in_one_launch(Builder& b, const TimeLoop& loop) {
  Builder inner;
  std::vector<Value> operands;
  const auto see = [&](Value operand) {
    operands.push_back(operand);
    Shape shape = b.shape(operand);
    if (shape.size() == 4) shape.erase(shape.begin());
    return inner.input(b.type(operand), shape);
  };
  Step step{inner, {}, see};
  for (const Value state : loop.states) step.states.push_back(see(state));
  for (const Value next : loop.cell(step)) inner.output(next);

  const auto kept = static_cast<int64_t>(loop.returns_all_states ? loop.states.size() : 1);
  const Value all =
      b.recurrence({std::make_shared<Graph>(std::move(inner).finish()), loop.backwards}, operands,
                   loop.steps, kept);
  const auto history = [&](int64_t state) {
    return slice_axis(b, at(b, all, 3, state), -1, 0, b.shape(loop.states[state]).back());
  };
  const auto last_step = [&](Value x, bool backwards) {
    return slice_axis(b, x, kTime, backwards ? Size(0) : loop.steps - 1, 1);
  };
  Unfolded result{history(0)};
  for (int64_t state = 0; state < kept; ++state) {
    const Value last = each_direction(b, history(state), loop.backwards, last_step);
    result.last_states.push_back(remove_axes(b, last, {kTime}));
  }
  return result;
}

// Both directions share the launches of a step.
Unfolded step_by_step(Builder& b, const TimeLoop& loop) {
  require(loop.steps <= kMaxUnrolledSteps, "a layer of this kind and size takes at most ",
          kMaxUnrolledSteps, " steps, not ", loop.steps);
  // Between the order of time and the order of the steps, either way.
  const auto reordered = [&](Value sequence) {
    if (loop.steps == 1) return sequence;
    return each_direction(b, sequence, loop.backwards, [&](Value x, bool backwards) {
      return backwards ? reverse(b, x, kTime) : x;
    });
  };
  std::map<Value, Value> in_step_order;
  std::vector<Value> states = loop.states;
  std::vector<Value> history;
  for (int64_t step = 0; step < loop.steps; ++step) {
    const auto see = [&](Value operand) {
      if (b.rank(operand) < 4) return operand;
      if (in_step_order.count(operand) == 0) in_step_order[operand] = reordered(operand);
      return at(b, in_step_order[operand], kTime, step);
    };
    states = loop.cell({b, states, see});
    history.push_back(insert_axis(b, states[0], kTime));
  }
  if (!loop.returns_all_states) states.resize(1);
  return {reordered(b.concat(history, kTime)), states};
}

}  // namespace

Unfolded unfold(Builder& b, const TimeLoop& loop) {
  const Shape first = b.shape(loop.states[0]);
  if (loop.steps == 0 || element_count(first) == 0) {
    return {b.broadcast(b.scalar(0.0F), {loop.steps, first[0], first[1], first[2]}), loop.states};
  }
  return suits_one_launch(b, loop) ? in_one_launch(b, loop) : step_by_step(b, loop);
}

}  // namespace clpace::compose
