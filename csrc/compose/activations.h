#pragma once

#include "graph/builder.h"

namespace clpace::compose {

// An infinite bound costs nothing.
Value clip(Builder& b, Value x, double low, double high);
Value relu(Builder& b, Value x);
Value prelu(Builder& b, Value x, Value slope);
Value leaky_relu(Builder& b, Value x, float slope);
Value elu(Builder& b, Value x, float alpha = 1);
// clip(slope * x + offset, 0, 1)
Value hard_sigmoid(Builder& b, Value x, float slope, float offset);
Value hard_swish(Builder& b, Value x);
Value gelu(Builder& b, Value x);
Value gelu_tanh(Builder& b, Value x);
Value softplus(Builder& b, Value x);

}  // namespace clpace::compose
