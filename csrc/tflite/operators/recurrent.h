#pragma once

#include "compose/recurrent.h"
#include "tflite/operators.h"

// What the files of the recurrent operators share.
namespace clpace::tflite {

// One direction of a recurrent node.
struct Direction {
  // [time, batch, size] or [batch, time, size]. Its steps, if it is quantized.
  Value x;
  bool time_major = true;
  bool backwards = false;

  int64_t batch(const Builder& b) const { return b.shape(x)[time_major ? 1 : 0]; }
};

// The positions of an LSTM's inputs. Those that each gate has are in the order of Gate.
struct LstmInputs {
  enum Gate { kInput, kForget, kCandidate, kOutput };

  int weights = 1;
  int hidden = 18;
  std::optional<int> norms = 20;
  // For a second input that has been appended to the first.
  std::optional<int> more_weights;

  int recurrent_weights() const { return weights + 4; }
  int peephole(Gate gate) const { return weights + 8 + (gate == kOutput ? 2 : gate); }
  int biases() const { return weights + 11; }
  int projection() const { return weights + 15; }
  int projection_bias() const { return weights + 16; }
  int cell() const { return hidden + 1; }

  // A coupled input gate has no inputs of its own.
  std::vector<Gate> gates(const Call& call) const;
  bool has_peepholes(const Call& call) const { return call.has_input(peephole(kOutput)); }
  bool has_norms(const Call& call) const { return norms && call.has_input(*norms + kForget); }
};

compose::Activation activation_of(params::Activation activation);

// Declines unless these inputs and the output are float32.
void require_floats(const Call& call, std::initializer_list<int> inputs);
// A float layer's weights or bias. The CPU takes any 8-bit weights for int8 with one scale.
Value float_weights(Call& call, int input, size_t rank);

// For the int8 forms. These decline a tensor of another type, or with several scales.
Levels single_levels(const abi::Tensor& tensor, abi::Type type);
float symmetric_scale(const Call& call, int input, abi::Type type = abi::Type::kInt8);

// A variable tensor as [1, batch, size].
Value layer_state(Call& call, int input, int64_t batch, int64_t size);

// The int8 form, to the bit. Its sequence and its hidden state are steps of the latter.
compose::Unfolded integer_lstm(Call& call, const Direction& direction, const LstmInputs& inputs,
                               const params::LstmCell& params);

Results svdf(Call& call);

}  // namespace clpace::tflite
