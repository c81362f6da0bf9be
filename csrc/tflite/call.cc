#include "tflite/call.h"

#include <algorithm>
#include <cmath>

#include "compose/activations.h"
#include "graph/limits.h"
#include "tflite/quantized.h"
#include "tflite/translator.h"

namespace clpace::tflite {
namespace {

Range range_of(params::Activation activation) {
  switch (activation) {
    case params::Activation::kNone:
      return {};
    case params::Activation::kRelu:
      return {0, INFINITY};
    case params::Activation::kReluN1To1:
      return {-1, 1};
    case params::Activation::kRelu6:
      return {0, 6};
  }
  decline("only the ReLU kinds are supported as fused activations");
}

}  // namespace

Call::Call(Translator& translator, const Operation& node)
    : b(translator.builder()), translator_(translator), node_(node) {}

bool Call::has_input(int i) const {
  return i < input_count() && node_.inputs[i] != abi::kAbsentTensor;
}

int Call::tensor_index(int i) const {
  require(has_input(i), "input ", i, " is missing");
  return node_.inputs[i];
}

const abi::Tensor& Call::input_tensor(int i) const {
  return translator_.model().tensor(tensor_index(i));
}

const abi::Tensor& Call::output_tensor(int i) const {
  return translator_.model().tensor(node_.outputs[i]);
}

Value Call::input(int i) { return translator_.real(tensor_index(i)); }

Value Call::stored_input(int i) { return translator_.stored(tensor_index(i)); }

Value Call::computed_input(int i) { return translator_.computed(tensor_index(i)); }

Shape Call::input_shape(int i) { return translator_.shape(tensor_index(i)); }

Value Call::carried_input(int i) {
  require_same_levels(i);
  mark_exact();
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

std::vector<int64_t> Call::integers(int i, std::string_view role) {
  const Constant known = known_input(i, role);
  require(!is_float(known.type), "its ", role, " is not of an integer type");
  std::vector<int64_t> values = known.integers();
  // No size, axis or position changes its meaning beyond this, and products of two now fit.
  for (int64_t& value : values) value = std::clamp<int64_t>(value, -INT32_MAX, INT32_MAX);
  return values;
}

int64_t Call::integer(int i, std::string_view role) {
  const std::vector<int64_t> values = integers(i, role);
  require(values.size() == 1, "its ", role, " is not a single number");
  return values[0];
}

Value Call::activate(Value x, params::Activation activation) {
  const Range range = range_of(activation);
  return compose::clip(b, x, range.low, range.high);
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
  return clamp_steps(b, steps, output_tensor(), range_of(activation));
}

}  // namespace clpace::tflite
