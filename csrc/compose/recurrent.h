#pragma once

#include <functional>
#include <optional>

#include "compose/time_loop.h"

// RNN, GRU and LSTM layers. A bias, a peephole or a norm's factor is [directions, 1, size].
namespace clpace::compose {

// Elementwise work that needs no tensor but scalars. An empty one changes nothing.
using Activation = std::function<Value(Builder&, Value)>;
Activation activation(Fn fn);

// The product of x, [time, batch, size] or [batch, time, size], and weights of [directions, sums,
// size]. `finish` gets it with all the directions' sums in one row. The result is a layer's inputs.
Value input_products(Builder& b, Value x, Value weights, bool batch_first,
                     const std::function<Value(Value)>& finish);

// What the three kinds share. The sums of a layer's gates lie one after the other.
struct Layer {
  // What the input and the biases add to the sums: [time, directions, batch, sums].
  Value inputs;
  // [directions, sums, size of the hidden state]
  Value weights;
  // [directions, batch, size]
  Value hidden;
  // Of the first direction. A second one always runs backwards.
  bool backwards = false;
  // kBool, [time, 1, batch, 1]. Where it is false, a step keeps the states as they are.
  std::optional<Value> active;
};

Unfolded rnn(Builder& b, const Layer& layer, const Activation& activation);

// The gates are in the order update, reset, candidate.
struct Gru {
  Activation gates;
  Activation candidate;
  // If set, the reset gate scales the candidate's product plus this bias, and not the hidden state.
  std::optional<Value> bias_before_reset;
};
Unfolded gru(Builder& b, const Layer& layer, const Gru& cell);

struct Lstm {
  struct Norm {
    Value factors;
    Value bias;
    float epsilon;
  };
  struct Gate {
    // Among the layer's gates.
    int position = 0;
    Activation activation;
    std::optional<Value> peephole;
    std::optional<Norm> norm;
  };
  struct Projection {
    // [directions, size of the hidden state, size of the cell]
    Value weights;
    Value bias;
    Activation clip;
  };

  // The initial cell state: [directions, batch, size].
  Value cell;
  // One of these two may be missing, and is then one minus the other. A missing input gate has no
  // sums either.
  std::optional<Gate> input, forget;
  Gate candidate, output;
  Activation cell_activation;
  Activation clip_cell;
  std::optional<Projection> projection;
  bool returns_cell = true;
};
// The last states are the hidden one and, if it is asked for, the cell.
Unfolded lstm(Builder& b, const Layer& layer, const Lstm& cell);

}  // namespace clpace::compose
