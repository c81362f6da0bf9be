#pragma once

#include <map>

#include "graph/graph.h"

namespace clpace {

// How front ends make a graph. Every method checks its operands and throws Unsupported, with the
// reason, for what the core cannot compute. Axes may be negative. Elementwise operations and data
// movement on constants are evaluated at once, so shape arithmetic and weight conversions come out
// as constants. An empty result is a constant too. What follows from open sizes is evaluated as
// formulas if it is a few integers, and is otherwise left to the device.
//
// Write the plain composition: passes later cancel transposes, merge repeated nodes, and fuse
// padding, bias and every other elementwise epilogue into the kernel that produces its operand.
class Builder {
 public:
  // Nodes added from now on are attributed to this node of the model.
  void set_origin(int origin) { origins_ = {origin}; }

  Value input(DType type, const Shape& shape);
  Value constant(Constant constant);
  Value scalar(float value);
  Value scalar(int64_t value, DType type);
  // An integer tensor of these elements, which is a constant unless one of them is open.
  Value sizes(const Shape& shape, const Shape& elements, DType type);
  Value size(Size size, DType type) { return sizes({}, {size}, type); }
  // The integers start, start + step, ...
  Value progression(Size start, int64_t step, Size count, DType type);
  void output(Value value) { graph_.outputs.push_back(value); }
  Graph finish() && { return std::move(graph_); }

  const Graph& graph() const { return graph_; }
  Shape shape(Value value) const { return graph_[value].shape; }
  int rank(Value value) const { return static_cast<int>(graph_[value].shape.size()); }
  DType type(Value value) const { return graph_[value].type; }
  // Its value, unless that depends on an input's elements. This pins the sizes that it follows
  // from.
  std::optional<Constant> known(Value value) const;
  // The same for integers, but this leaves sizes open where it can.
  std::optional<Shape> known_sizes(Value value) const;
  // The axis counted from the front. Declines one that `value` does not have.
  int axis_of(Value value, int64_t axis) const;

  // Operands broadcast against each other.
  Value apply(Fn fn, const std::vector<Value>& operands);
  Value cast(Value x, DType type);

  // Lets x be stored in 8 bits. A NaN in it then becomes any one of the levels.
  void promise_levels(Value x, const Levels& levels);

  // The window's sizes are taken from the filter. Negative padding crops. With a depth, the image
  // and the filter have one more axis, in front of their height.
  Value conv(Value image, Value filter, op::Conv conv);
  // Both of rank 2 or more; leading axes broadcast.
  Value matmul(Value a, Value b);
  // With `round_up`, a last window may reach past the padding, if it starts before the input ends.
  Value pool(Value image, const op::Pool& pool, bool round_up = false);
  // Float only. No axes means no reduction. The arg kinds take one axis; negate for arg min.
  Value reduce(Value x, op::Reduce::Kind kind, const Axes& axes, bool keep_axes);
  // Over the given axes taken together.
  Value normalize(Value x, const op::Normalize& normalize, const Axes& axes);
  // The operands of the masks may have a lower rank. Without keys, the result is zeros.
  Value attention(const op::Attention& attention, std::vector<Value> operands);
  // Keeps the first `kept` states of each of so many steps.
  Value recurrence(const op::Recurrence& loop, const std::vector<Value>& operands, Size steps,
                   int64_t kept);

  // For one axis: `count` input positions and weights for each output position in turn.
  struct Taps {
    int64_t count = 1;
    std::vector<int64_t> positions;
    std::vector<float> weights;
  };
  Value resample(Value image, const Taps& rows, const Taps& columns);

  // kI32 or kI64 indices of any rank take the place of the axis. One that is out of range is
  // declined if it is constant, and otherwise fails the run.
  Value gather(Value data, Value indices, int axis,
               op::Gather::Negative negative = op::Gather::Negative::kFromEnd);
  // Updates [count, channels] go in turn to the rows of data [rows, channels] that the kI32
  // targets [count] name. A target out of range is ignored.
  Value scatter(Value data, Value targets, Value updates, const op::Scatter& scatter);
  // For keys [rows, length], the kI32 positions [rows, count] of the first ones in sorted order.
  // Equal keys keep their order, and NaN comes last.
  Value ranking(Value keys, int64_t count, bool descending);
  // The kI32 positions [rows, most] of the boxes that each row of scores keeps.
  Value suppress(Value boxes, Value scores, int64_t most, const op::Suppress& suppress);
  Value warp(Value image, Value grid, const op::Warp& warp);
  // Float only. Negative amounts crop.
  Value pad(Value x, const Shape& before, const Shape& after, float value = 0);
  Value concat(const std::vector<Value>& parts, int axis);
  // One size may be -1.
  Value reshape(Value x, Shape shape);
  Value broadcast(Value x, const Shape& shape);
  // Axis i of the result is axis order[i] of x.
  Value transpose(Value x, const Axes& order);
  // For every axis: the first index, a step that may be negative, and how many to take.
  Value slice(Value x, const Shape& starts, const Shape& steps, const Shape& sizes);
  // The axis becomes [frames, size], with as many whole frames as fit.
  Value frames(Value x, int axis, int64_t size, int64_t step);

  // For passes, whose nodes were checked when they were first built.
  void set_origins(std::vector<int> origins) { origins_ = std::move(origins); }
  Node node(Value value) const { return graph_[value]; }
  Value add(op::Any op, std::vector<Value> operands, DType type, Shape shape);

 private:
  Value conv_slices(Value volume, Value filter, op::Conv conv, op::Depth depth);
  Value conv_images(Value image, Value filter, op::Conv conv);
  std::optional<Value> consecutive(Value data, Value indices, int axis);
  Value with_rank(Value x, size_t rank);
  Value filled(const Shape& shape, float value);
  Value append(Node node);
  void require_float(Value value, int rank = -1) const;

  Graph graph_;
  std::vector<int> origins_;
  std::vector<bool> is_known_;
  std::map<std::vector<int64_t>, Value> repeatable_;
};

}  // namespace clpace
