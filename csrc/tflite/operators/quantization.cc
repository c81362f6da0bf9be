// Operators that convert between stored forms, and sums over quantized weights.
#include <algorithm>
#include <cmath>

#include "tflite/operators/layers.h"
#include "tflite/weights.h"

namespace clpace::tflite {
namespace {

using compose::with_scalar;

constexpr int kWeights = 1;
// A power of two keeps the sums of steps exact, and this one keeps them in half precision's range.
constexpr float kWeightStep = 0x1p-12F;

// QUANTIZE and DEQUANTIZE: reading the input and storing the result do all the work.
Results convert(Call& call) {
  const Value x = call.input(0);
  require(call.b.type(x) == DType::kF32,
          "its input is neither float nor quantized to 8 or 16 bits");
  return x;
}

// The CPU kernels that sum in 64 bits keep 15 bits of their multiplier.
float shortened(float ratio) {
  constexpr int kBits = 15;
  int exponent = 0;
  const float fraction = std::frexp(ratio, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, kBits)), exponent - kBits);
}

Results densify(Call& call) { return call.input(0); }

// The range is first moved so that zero is one of the levels.
Results fake_quant(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::FakeQuant>();
  require(!params.narrow_range, "a narrow range is not supported");
  require(params.bits >= 2 && params.bits <= 16 && params.min < params.max, "its range is invalid");
  const auto highest = std::ldexp(1.0F, params.bits) - 1;
  const float scale = (params.max - params.min) / highest;
  const float zero = std::round(std::clamp(-params.min / scale, 0.0F, highest));
  const float low = -zero * scale;

  const Value clipped = compose::clip(b, call.input(0), low, (highest - zero) * scale);
  const Value steps = with_scalar(b, Fn::kMul, with_scalar(b, Fn::kSub, clipped, low), 1 / scale);
  const Value level = b.apply(Fn::kRoundHalfAway, {steps});
  // Not level * scale + low: fused into one rounding, that misses zero.
  return with_scalar(b, Fn::kMul, with_scalar(b, Fn::kSub, level, zero), scale);
}

}  // namespace

// The CPU kernels read a zero point only from uint8 weights that meet uint8 data.
Value WeightedSum::weights(int output_axis) const {
  const abi::Tensor& tensor = call_.input_tensor(kWeights);
  if (is_blockwise(tensor)) {
    require(!in_steps_, "blockwise weights need float inputs");
    return call_.input(kWeights);
  }
  const auto levels = levels_of(tensor);
  if (tensor.type == abi::Type::kUInt8) {
    require(call_.input_tensor(data_).type == tensor.type, "uint8 weights need uint8 inputs");
  } else {
    require(!levels || levels->is_symmetric(), "its int8 weights have a zero point");
  }
  if (!in_steps_) return call_.input(kWeights);
  require(!levels || levels->scales.size() == 1 || levels->axis == output_axis,
          "its weights are not quantized along the output channels");
  return with_scalar(call_.b, Fn::kMul, call_.computed_input(kWeights), kWeightStep);
}

Value WeightedSum::finish(Value sum, params::Activation activation) const {
  Builder& b = call_.b;
  if (call_.has_input(bias_)) {
    Value bias = b.reshape(call_.input(bias_), {b.shape(sum).back()});
    require(is_float(b.type(bias)) != in_steps_, "its bias has the wrong type");
    if (in_steps_) bias = with_scalar(b, Fn::kMul, b.cast(bias, DType::kF32), kWeightStep);
    sum = b.apply(Fn::kAdd, {sum, bias});
  }
  if (!in_steps_) return call_.activate(sum, activation);

  const float from = call_.input_scale(data_);
  const float to = call_.output_scale();
  std::vector<float> ratios = required_levels(call_.input_tensor(kWeights)).scales;
  for (float& ratio : ratios) ratio = from * ratio / to / kWeightStep;
  if (call_.has_input(bias_) && call_.input_tensor(bias_).type == abi::Type::kInt64) {
    std::transform(ratios.begin(), ratios.end(), ratios.begin(), shortened);
  }
  return call_.rescale(sum, ratios, activation);
}

Operators quantization_operators() {
  return {
      {"DENSIFY", 1, densify},
      {"DEQUANTIZE", 10, convert},
      {"FAKE_QUANT", 2, fake_quant, "no narrow range"},
      {"QUANTIZE", 5, convert},
  };
}

}  // namespace clpace::tflite
