// Resizing. Positions are in single precision, as in the CPU kernels, so that ties fall alike.
#include <algorithm>
#include <cmath>

#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

float input_per_output(const params::Resize& mode, int64_t from, int64_t to) {
  const int64_t ends = mode.align_corners && to > 1 ? 1 : 0;
  return static_cast<float>(from - ends) / static_cast<float>(to - ends);
}

Builder::Taps bilinear_taps(const params::Resize& mode, int64_t from, int64_t to) {
  require(!mode.align_corners || !mode.half_pixel_centers,
          "it has both aligned corners and half-pixel centres");
  const float scale = input_per_output(mode, from, to);
  const float centre = mode.half_pixel_centers ? 0.5F : 0;
  Builder::Taps taps{2};
  for (int64_t i = 0; i < to; ++i) {
    const float position = std::max((static_cast<float>(i) + centre) * scale - centre, 0.0F);
    const float fraction = position - std::floor(position);
    for (const float neighbour : {std::floor(position), std::ceil(position)}) {
      taps.positions.push_back(std::min(static_cast<int64_t>(neighbour), from - 1));
    }
    taps.weights.insert(taps.weights.end(), {1 - fraction, fraction});
  }
  return taps;
}

// The CPU kernel for int16 counts positions in 1024ths of a pixel, which a step is fine enough to
// show.
Builder::Taps fixed_point_taps(const params::Resize& mode, int64_t from, int64_t to) {
  constexpr int64_t kPixel = 1024;
  Builder::Taps taps = bilinear_taps(mode, from, to);
  const int64_t ends = mode.align_corners && to > 1 ? 1 : 0;
  const int64_t scale = (kPixel * (from - ends) + (to - ends) / 2) / (to - ends);
  const int64_t first = mode.half_pixel_centers ? scale / 2 - kPixel / 2 : 0;
  for (int64_t i = 0; i < to; ++i) {
    const int64_t position = std::clamp<int64_t>(first + i * scale, 0, (from - 1) * kPixel);
    taps.positions[2 * i] = position / kPixel;
    taps.positions[2 * i + 1] = ceil_div(position, kPixel);
    taps.weights[2 * i + 1] = static_cast<float>(position % kPixel) / kPixel;
    taps.weights[2 * i] = 1 - taps.weights[2 * i + 1];
  }
  return taps;
}

Builder::Taps nearest_taps(const params::Resize& mode, int64_t from, int64_t to) {
  const float scale = input_per_output(mode, from, to);
  const float centre = mode.half_pixel_centers ? 0.5F : 0;
  Builder::Taps taps{1};
  for (int64_t i = 0; i < to; ++i) {
    const float position = (static_cast<float>(i) + centre) * scale;
    const float nearest = mode.align_corners ? std::round(position) : std::floor(position);
    taps.positions.push_back(std::min(static_cast<int64_t>(nearest), from - 1));
    taps.weights.push_back(1);
  }
  return taps;
}

using TapRule = Builder::Taps (*)(const params::Resize&, int64_t from, int64_t to);

Value resize(Call& call, Value image, TapRule rule) {
  const auto& mode = call.params<params::Resize>();
  const Shape from = call.b.shape(image);
  const Shape to = call.integers(1, "size");
  require(from.size() == 4 && to.size() == 2 && element_count(from) > 0 && element_count(to) > 0,
          "it cannot resize ", from, " to ", to);
  host_elements(2 * std::max(to[0], to[1]));
  return call.b.resample(image, rule(mode, from[1], to[0]), rule(mode, from[2], to[1]));
}

Results resize_bilinear(Call& call) {
  call.require_same_levels(0);
  const bool is_int16 = call.input_tensor(0).type == abi::Type::kInt16;
  const Value result =
      resize(call, call.computed_input(0), is_int16 ? fixed_point_taps : bilinear_taps);
  if (!call.is_quantized({0})) return result;
  call.mark_exact();
  const auto quantization = quantization_of(call.b, call.output_tensor(), result);
  return compose::round_as_stored(call.b, result, quantization);
}

Results resize_nearest_neighbor(Call& call) {
  Builder& b = call.b;
  const Value image = call.carried_input(0);
  if (size_of(b.type(image)) > 2) return resize(call, image, nearest_taps);
  return b.cast(resize(call, b.cast(image, DType::kF32), nearest_taps), b.type(image));
}

}  // namespace

Operators resize_operators() {
  return {
      {"RESIZE_BILINEAR", 4, resize_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", 4, resize_nearest_neighbor},
  };
}

}  // namespace clpace::tflite
