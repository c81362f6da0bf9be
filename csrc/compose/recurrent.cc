#include "compose/recurrent.h"

#include <utility>

#include "base/error.h"
#include "compose/movement.h"

namespace clpace::compose {
namespace {

using Values = std::vector<Value>;

Value add(Builder& b, Value x, Value y) { return b.apply(Fn::kAdd, {x, y}); }
Value times(Builder& b, Value x, Value y) { return b.apply(Fn::kMul, {x, y}); }
Value one_minus(Builder& b, Value x) { return b.apply(Fn::kSub, {b.scalar(1.0F), x}); }

Value activate(Builder& b, const Activation& activation, Value x) {
  return activation ? activation(b, x) : x;
}

// The last axis, cut into pieces of this size.
Values gates_of(Builder& b, Value sums, int64_t size) {
  return split(b, sums, -1, Shape(b.shape(sums).back() / size, size));
}

// A loop that still lacks its cell. Declines a layer whose tensors do not fit together.
TimeLoop loop_for(const Builder& b, const Layer& layer, int64_t gates, int64_t size) {
  const Shape inputs = b.shape(layer.inputs);
  const Shape hidden = b.shape(layer.hidden);
  require(size > 0 && hidden[2] > 0, "its state is empty");
  require(inputs == Shape{inputs[0], hidden[0], hidden[1], gates * size} &&
              b.shape(layer.weights) == Shape{hidden[0], gates * size, hidden[2]},
          "its weights do not fit a state of shape ", hidden);
  return {nullptr, {layer.hidden}, inputs[0], layer.backwards, gates * size * hidden[2]};
}

Unfolded run(Builder& b, const Layer& layer, TimeLoop loop) {
  if (!layer.active) return unfold(b, loop);
  const Shape inputs = b.shape(layer.inputs);
  const Value active = b.broadcast(*layer.active, {inputs[0], inputs[1], inputs[2], 1});
  loop.cell = [active, cell = std::move(loop.cell)](const Step& step) {
    Values next = cell(step);
    const Value moves = step.see(active);
    for (size_t i = 0; i < next.size(); ++i) {
      next[i] = step.b.apply(Fn::kSelect, {moves, next[i], step.states[i]});
    }
    return next;
  };
  return unfold(b, loop);
}

Value open_gate(const Step& step, const Lstm::Gate& gate, Value input, Value product, Value cell) {
  Builder& b = step.b;
  Value sum = add(b, step.see(input), product);
  if (gate.peephole) sum = add(b, sum, times(b, step.see(*gate.peephole), cell));
  if (gate.norm) {
    sum = b.normalize(sum, {op::Normalize::Kind::kStandardize, gate.norm->epsilon}, {-1});
    sum = times(b, sum, step.see(gate.norm->factors));
    sum = add(b, sum, step.see(gate.norm->bias));
  }
  return activate(b, gate.activation, sum);
}

// The output before any projection, and the next cell state.
Values lstm_step(const Step& step, const Lstm& lstm, const Values& inputs, Value weights) {
  Builder& b = step.b;
  const Value cell = step.states[1];
  const Values products =
      gates_of(b, b.matmul(step.states[0], step.see(weights)), b.shape(cell).back());
  const auto open = [&](const Lstm::Gate& gate, Value seen_cell) {
    return open_gate(step, gate, inputs.at(gate.position), products.at(gate.position), seen_cell);
  };
  std::optional<Value> admitted;
  if (lstm.input) admitted = open(*lstm.input, cell);
  if (!admitted && !lstm.forget) fail("an LSTM needs an input gate or a forget gate");
  const Value kept = lstm.forget ? open(*lstm.forget, cell) : one_minus(b, *admitted);
  const Value news =
      times(b, admitted ? *admitted : one_minus(b, kept), open(lstm.candidate, cell));
  const Value next = activate(b, lstm.clip_cell, add(b, news, times(b, kept, cell)));
  const Value shown = open(lstm.output, next);
  return {times(b, shown, activate(b, lstm.cell_activation, next)), next};
}

}  // namespace

Activation activation(Fn fn) {
  return [fn](Builder& b, Value x) { return b.apply(fn, {x}); };
}

Value input_products(Builder& b, Value x, Value weights, bool batch_first,
                     const std::function<Value(Value)>& finish) {
  const Shape in = b.shape(x);
  const Shape sizes = b.shape(weights);
  require(in.size() == 3 && sizes.size() == 3 && in[2] == sizes[2], "its weights ", sizes,
          " do not fit the input ", in);
  const Value matrix = transpose_matrices(b, b.reshape(weights, {sizes[0] * sizes[1], in[2]}));
  const Value rows = finish(b.matmul(b.reshape(x, {in[0] * in[1], in[2]}), matrix));
  return b.transpose(b.reshape(rows, {in[0], in[1], sizes[0], sizes[1]}),
                     batch_first ? Axes{1, 2, 0, 3} : Axes{0, 2, 1, 3});
}

Unfolded rnn(Builder& b, const Layer& layer, const Activation& activation) {
  TimeLoop loop = loop_for(b, layer, 1, b.shape(layer.hidden).back());
  const Value weights = transpose_matrices(b, layer.weights);
  loop.cell = [&](const Step& step) {
    const Value product = step.b.matmul(step.states[0], step.see(weights));
    return Values{activate(step.b, activation, add(step.b, step.see(layer.inputs), product))};
  };
  return run(b, layer, loop);
}

Unfolded gru(Builder& b, const Layer& layer, const Gru& cell) {
  const int64_t size = b.shape(layer.hidden).back();
  TimeLoop loop = loop_for(b, layer, 3, size);
  const Values inputs = gates_of(b, layer.inputs, size);
  const Values weights = split(b, transpose_matrices(b, layer.weights), -1,
                               cell.bias_before_reset ? Shape{3 * size} : Shape{2 * size, size});
  loop.cell = [&](const Step& step) {
    Builder& in = step.b;
    const Value hidden = step.states[0];
    const Values products = gates_of(in, in.matmul(hidden, step.see(weights[0])), size);
    const Value update = activate(in, cell.gates, add(in, step.see(inputs[0]), products[0]));
    const Value reset = activate(in, cell.gates, add(in, step.see(inputs[1]), products[1]));
    const Value recalled =
        cell.bias_before_reset
            ? times(in, reset, add(in, products[2], step.see(*cell.bias_before_reset)))
            : in.matmul(times(in, reset, hidden), step.see(weights[1]));
    const Value candidate = activate(in, cell.candidate, add(in, step.see(inputs[2]), recalled));
    const Value news = times(in, one_minus(in, update), candidate);
    return Values{add(in, news, times(in, update, hidden))};
  };
  return run(b, layer, loop);
}

Unfolded lstm(Builder& b, const Layer& layer, const Lstm& cell) {
  const int64_t size = b.shape(cell.cell).back();
  const bool has_three_gates = !cell.input;
  TimeLoop loop = loop_for(b, layer, has_three_gates ? 3 : 4, size);
  loop.states.push_back(cell.cell);
  loop.fits_one_launch = !cell.output.norm;
  loop.returns_all_states = cell.returns_cell;
  const Values inputs = gates_of(b, layer.inputs, size);
  const Value weights = transpose_matrices(b, layer.weights);
  const int64_t hidden_size = b.shape(layer.hidden).back();
  if (!cell.projection) {
    require(hidden_size == size, "its two states differ in size");
    loop.cell = [&](const Step& step) { return lstm_step(step, cell, inputs, weights); };
    return run(b, layer, loop);
  }

  const Lstm::Projection& projection = *cell.projection;
  const Value matrix = transpose_matrices(b, projection.weights);
  require(b.shape(matrix).back() == hidden_size, "its projection does not fit its state");
  loop.weight_count += size * hidden_size;
  loop.cell = [&](const Step& step) {
    Values next = lstm_step(step, cell, inputs, weights);
    const Value product = step.b.matmul(next[0], step.see(matrix));
    next[0] = activate(step.b, projection.clip, add(step.b, product, step.see(projection.bias)));
    return next;
  };
  return run(b, layer, loop);
}

}  // namespace clpace::compose
