// RNNs and LSTMs. They keep their state in variable tensors.
#include "tflite/operators/recurrent.h"

#include <array>
#include <cmath>

namespace clpace::tflite {
namespace {

using compose::Activation;
using compose::Unfolded;
using Gate = LstmInputs::Gate;

Activation clipping(float low, float high) {
  return [=](Builder& b, Value x) { return compose::clip(b, x, low, high); };
}

// A limit of zero means none.
Activation clipping(float limit) { return limit > 0 ? clipping(-limit, limit) : Activation(); }

Value matrix(Call& call, int input) {
  return compose::insert_axis(call.b, float_weights(call, input, 2), 0);
}

Value vector(Call& call, int input, int64_t size) {
  return call.b.reshape(float_weights(call, input, 1), {1, 1, size});
}

Value input_products(Call& call, const Direction& direction, Value matrices,
                     std::optional<Value> bias) {
  Builder& b = call.b;
  return compose::input_products(b, direction.x, matrices, !direction.time_major, [&](Value rows) {
    return bias ? b.apply(Fn::kAdd, {rows, b.reshape(*bias, {b.shape(rows).back()})}) : rows;
  });
}

// The operator's output, from a layer's sequence.
Value output_of(Builder& b, const Direction& direction, const Unfolded& layer) {
  const Value sequence = compose::remove_axes(b, layer.sequence, {1});
  return direction.time_major ? sequence : b.transpose(sequence, {1, 0, 2});
}

// Its inputs are the weights, the recurrent weights, the bias and the state, from `first` on.
Value rnn(Call& call, const Direction& direction, params::Activation activation, int first = 1,
          std::optional<int> more_weights = {}) {
  Builder& b = call.b;
  require_floats(call, {0, first + 3});
  Value matrices = matrix(call, first);
  if (more_weights) matrices = b.concat({matrices, matrix(call, *more_weights)}, -1);
  const compose::Layer layer{
      input_products(call, direction, matrices, float_weights(call, first + 2, 1)),
      matrix(call, first + 1),
      layer_state(call, first + 3, direction.batch(b), b.shape(matrices)[1]), direction.backwards};
  const Unfolded result = compose::rnn(b, layer, activation_of(activation));
  call.set_state(first + 3, result.last_states[0]);
  return output_of(b, direction, result);
}

compose::Lstm lstm_cell(Call& call, const LstmInputs& inputs, const params::LstmCell& params,
                        Value state) {
  // The CPU then computes its output from stale memory.
  require(params.activation != params::Activation::kNone, "it has no activation");
  const Shape shape = call.b.shape(state);
  const bool is_coupled = inputs.gates(call).size() == 3;
  const auto gate = [&](Gate which) {
    compose::Lstm::Gate made{is_coupled ? which - 1 : which, compose::activation(Fn::kSigmoid)};
    if (which == Gate::kCandidate) {
      made.activation = activation_of(params.activation);
    } else if (inputs.has_peepholes(call)) {
      made.peephole = vector(call, inputs.peephole(which), shape[2]);
    }
    if (inputs.has_norms(call)) {
      made.norm = {vector(call, inputs.norms.value_or(0) + which, shape[2]),
                   vector(call, inputs.biases() + which, shape[2]), 1e-8F};
    }
    return made;
  };
  compose::Lstm cell{state,
                     std::nullopt,
                     gate(Gate::kForget),
                     gate(Gate::kCandidate),
                     gate(Gate::kOutput),
                     activation_of(params.activation),
                     clipping(params.cell_clip)};
  if (!is_coupled) cell.input = gate(Gate::kInput);
  if (call.has_input(inputs.projection())) {
    const Value projection = matrix(call, inputs.projection());
    const int64_t size = call.b.shape(projection)[1];
    const Value bias = call.has_input(inputs.projection_bias())
                           ? vector(call, inputs.projection_bias(), size)
                           : call.b.broadcast(call.b.scalar(0.0F), {1, 1, size});
    cell.projection = {projection, bias, clipping(params.projection_clip)};
  }
  return cell;
}

Unfolded float_lstm(Call& call, const Direction& direction, const LstmInputs& inputs,
                    const params::LstmCell& params) {
  Builder& b = call.b;
  require_floats(call, {0, inputs.hidden, inputs.cell()});
  const auto of_all_gates = [&](int first, size_t rank) {
    std::vector<Value> parts;
    for (const Gate gate : inputs.gates(call)) {
      parts.push_back(float_weights(call, first + gate, rank));
      require(b.shape(parts.back()) == b.shape(parts[0]), "its gates differ in size");
    }
    return compose::insert_axis(b, b.concat(parts, 0), 0);
  };
  Value matrices = of_all_gates(inputs.weights, 2);
  if (inputs.more_weights)
    matrices = b.concat({matrices, of_all_gates(*inputs.more_weights, 2)}, -1);
  const Value recurrent = of_all_gates(inputs.recurrent_weights(), 2);
  // With norms, a bias comes after its norm.
  std::optional<Value> bias;
  if (!inputs.has_norms(call)) bias = of_all_gates(inputs.biases(), 1);

  const int64_t batch = direction.batch(b);
  const int64_t size = call.input_shape(inputs.weights + Gate::kOutput)[0];
  const compose::Layer layer{input_products(call, direction, matrices, bias), recurrent,
                             layer_state(call, inputs.hidden, batch, b.shape(recurrent)[2]),
                             direction.backwards};
  const Value state = layer_state(call, inputs.cell(), batch, size);
  return compose::lstm(b, layer, lstm_cell(call, inputs, params, state));
}

Value lstm(Call& call, const Direction& direction, const params::LstmCell& params,
           const LstmInputs& inputs = {}) {
  const bool is_integer = call.input_tensor(0).type == abi::Type::kInt8;
  const Unfolded result = (is_integer ? integer_lstm : float_lstm)(call, direction, inputs, params);
  call.set_state(inputs.hidden, result.last_states[0]);
  call.set_state(inputs.cell(), result.last_states[1]);
  call.mark_exact();
  return output_of(call.b, direction, result);
}

Direction sequence(Call& call, bool time_major, int input = 0) {
  require(call.input_shape(input).size() == 3, "its input is not a sequence of rank 3");
  return {call.computed_input(input), time_major};
}

Direction single_step(Call& call) {
  require(call.input_shape(0).size() == 2, "its input does not have rank 2");
  return {compose::insert_axis(call.b, call.computed_input(0), 0)};
}

// A second input goes to both directions if it has weights, and else is the backward one's only.
std::array<Direction, 2> both_directions(Call& call, bool time_major, int second_input,
                                         bool has_more_weights) {
  require_floats(call, {0});
  Direction forward = sequence(call, time_major);
  Direction backward = forward;
  if (has_more_weights || call.has_input(second_input)) {
    require_floats(call, {second_input});
    backward = sequence(call, time_major, second_input);
  }
  if (has_more_weights) forward.x = backward.x = call.b.concat({forward.x, backward.x}, -1);
  backward.backwards = true;
  return {forward, backward};
}

Results merged_if(bool merges, Builder& b, const std::vector<Value>& outputs) {
  return merges ? Results(b.concat(outputs, -1)) : Results(outputs);
}

Results rnn_step(Call& call) {
  const Value output = rnn(call, single_step(call), call.params<params::Rnn>().activation);
  return compose::remove_axes(call.b, output, {0});
}

Results sequence_rnn(Call& call) {
  const auto& params = call.params<params::SequenceRnn>();
  return rnn(call, sequence(call, params.time_major), params.activation);
}

Results bidirectional_rnn(Call& call) {
  const auto& params = call.params<params::SequenceRnn>();
  const bool has_more = call.has_input(10);
  require(params.time_major || has_more || !call.has_input(9),
          "with the batch first, the CPU ignores a second input that has no weights");
  const auto [forward, backward] = both_directions(call, params.time_major, 9, has_more);
  const auto more = [&](int input) { return has_more ? std::optional(input) : std::nullopt; };
  return merged_if(params.merge_outputs, call.b,
                   {rnn(call, forward, params.activation, 1, more(10)),
                    rnn(call, backward, params.activation, 5, more(11))});
}

Results lstm_step(Call& call) {
  const auto& params = call.params<params::Lstm>();
  require(params.kernel_type == 0, "the basic kernel is not supported");
  return compose::remove_axes(call.b, lstm(call, single_step(call), params.cell), {0});
}

Results sequence_lstm(Call& call) {
  const auto& params = call.params<params::SequenceLstm>();
  return lstm(call, sequence(call, params.time_major), params.cell);
}

Results bidirectional_lstm(Call& call) {
  const auto& params = call.params<params::BidirectionalLstm>();
  const bool has_more = call.has_input(41);
  const auto [forward, backward] = both_directions(call, params.time_major, 39, has_more);
  const auto more = [&](int input) { return has_more ? std::optional(input) : std::nullopt; };
  return merged_if(params.merge_outputs, call.b,
                   {lstm(call, forward, params.cell, {1, 35, std::nullopt, more(40)}),
                    lstm(call, backward, params.cell, {18, 37, std::nullopt, more(44)})});
}

}  // namespace

std::vector<Gate> LstmInputs::gates(const Call& call) const {
  if (!call.has_input(weights + kInput)) return {kForget, kCandidate, kOutput};
  return {kInput, kForget, kCandidate, kOutput};
}

Activation activation_of(params::Activation activation) {
  switch (activation) {
    case params::Activation::kNone:
      return clipping(-INFINITY, INFINITY);
    case params::Activation::kRelu:
      return compose::relu;
    case params::Activation::kReluN1To1:
      return clipping(-1, 1);
    case params::Activation::kRelu6:
      return clipping(0, 6);
    case params::Activation::kTanh:
      return compose::activation(Fn::kTanh);
    case params::Activation::kSigmoid:
      return compose::activation(Fn::kSigmoid);
  }
  decline("its activation is not supported");
}

Value float_weights(Call& call, int input, size_t rank) {
  const abi::Tensor& tensor = call.input_tensor(input);
  const auto levels = levels_of(tensor);
  require(levels ? tensor.type == abi::Type::kInt8 && levels->is_symmetric() &&
                       levels->scales.size() == 1
                 : tensor.type == abi::Type::kFloat32,
          "its weights are neither float32 nor int8 with one scale");
  require(call.input_shape(input).size() == rank, "its input ", input, " has the shape ",
          call.input_shape(input));
  return call.input(input);
}

void require_floats(const Call& call, std::initializer_list<int> inputs) {
  for (const int input : inputs) {
    require(call.input_tensor(input).type == abi::Type::kFloat32 &&
                call.output_tensor().type == abi::Type::kFloat32,
            "its data and its state are not all float32");
  }
}

Levels single_levels(const abi::Tensor& tensor, abi::Type type) {
  Levels found = required_levels(tensor);
  require(tensor.type == type && found.scales.size() == 1 && found.zero_points.size() == 1 &&
              std::isnormal(found.scales[0]),
          "an operand has another type or more scales than the int8 form takes");
  return found;
}

float symmetric_scale(const Call& call, int input, abi::Type type) {
  const Levels found = single_levels(call.input_tensor(input), type);
  require(found.is_symmetric(), "its input ", input, " has a zero point");
  return found.scales[0];
}

Value layer_state(Call& call, int input, int64_t batch, int64_t size) {
  return call.b.reshape(call.state(input), {1, batch, size});
}

Operators recurrent_operators() {
  return {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", 3, bidirectional_lstm},
      {"BIDIRECTIONAL_SEQUENCE_RNN", 3, bidirectional_rnn},
      {"LSTM", 4, lstm_step, "the full kernel; in int8, a 16-bit cell and no layer normalization"},
      {"RNN", 3, rnn_step},
      {"SVDF", 4, svdf},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", 4, sequence_lstm,
       "no diagonal weights; in int8, no layer normalization"},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", 3, sequence_rnn},
  };
}

}  // namespace clpace::tflite
