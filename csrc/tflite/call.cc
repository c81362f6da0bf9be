#include "tflite/call.h"

#include <algorithm>
#include <cmath>

#include "compose/activations.h"
#include "graph/limits.h"

namespace clpace::tflite {
namespace {

std::pair<float, float> range_of(params::Activation activation) {
  switch (activation) {
    case params::Activation::kNone:
      return {-INFINITY, INFINITY};
    case params::Activation::kRelu:
      return {0, INFINITY};
    case params::Activation::kReluN1To1:
      return {-1, 1};
    case params::Activation::kRelu6:
      return {0, 6};
    default:
      decline("only the ReLU kinds are supported as fused activations");
  }
}

}  // namespace

int Call::tensor_index(int i) const {
  require(has_input(i), "input ", i, " is missing");
  return node_.inputs[i];
}

Value Call::carried_input(int i) {
  mark_exact();
  if (const auto part = part_) return complex_input(i)[*part];
  require_same_levels(i);
  return computed_input(i);
}

void Call::require_same_levels(int i) const {
  const auto levels = levels_of(input_tensor(i));
  require(!levels || (levels->scales.size() == 1 && levels->scales[0] > 0),
          "its input does not have a single scale");
  for (int output = 0; output < output_count(); ++output) {
    require(stored_type(output_tensor(output)) == stored_type(input_tensor(i)) &&
                levels_of(output_tensor(output)) == levels,
            "its input and output differ in type or quantization");
  }
}

Constant Call::known_input(int i, std::string_view role) {
  const std::optional<Constant> known = b.known(input(i));
  if (!known) decline("its ", role, " is known only at run time");
  return expandable(*known);
}

Shape Call::sizes(int i, std::string_view role) {
  std::optional<Shape> values = b.known_sizes(input(i));
  if (!values) decline("its ", role, " is known only at run time");
  require(!is_float(b.type(input(i))), "its ", role, " is not of an integer type");
  // No size, axis or position changes its meaning beyond this, and products of two now fit.
  for (Size& value : *values) value = std::clamp<Size>(value, -INT32_MAX, INT32_MAX);
  return std::move(*values);
}

std::vector<int64_t> Call::integers(int i, std::string_view role) { return sizes(i, role); }

int64_t Call::integer(int i, std::string_view role) {
  const std::vector<int64_t> values = integers(i, role);
  require(values.size() == 1, "its ", role, " is not a single number");
  return values[0];
}

std::vector<Value> Call::call_body(size_t body, int first) {
  require(body < node_.bodies.size(), node_.why_no_bodies);
  std::vector<int> operands;
  for (int i = first; i < input_count(); ++i) operands.push_back(tensor_index(i));
  mark_exact();
  return translator_.call(*node_.bodies[body], operands, node_.outputs);
}

Value Call::activate(Value x, params::Activation activation) {
  const auto [low, high] = range_of(activation);
  return compose::clip(b, x, low, high);
}

bool Call::is_quantized(std::initializer_list<int> inputs) const {
  const auto has_one_scale = [](const abi::Tensor& tensor) {
    const auto levels = levels_of(tensor);
    return levels && levels->scales.size() == 1 && levels->scales[0] > 0;
  };
  return has_one_scale(output_tensor()) && std::all_of(inputs.begin(), inputs.end(), [&](int i) {
           return has_one_scale(input_tensor(i));
         });
}

Value Call::saturate(Value steps, params::Activation activation) {
  mark_exact();
  const auto [low, high] = range_of(activation);
  return compose::clamp_steps(b, steps, quantization_of(b, output_tensor(), steps),
                              std::round(low / output_scale()), std::round(high / output_scale()));
}

Value Call::rescale(Value steps, const std::vector<float>& ratios, params::Activation activation) {
  steps = b.apply(Fn::kMul, {steps, compose::per_channel(b, ratios, steps, -1)});
  return saturate(b.apply(Fn::kRoundHalfEven, {steps}), activation);
}

}  // namespace clpace::tflite
