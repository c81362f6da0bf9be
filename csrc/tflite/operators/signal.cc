// The Fourier transform, and what makes real numbers of its result.
#include <algorithm>
#include <cfloat>
#include <utility>

#include "compose/activations.h"
#include "compose/fourier.h"
#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

// Over the last two axes, and one-sided along the last.
Results rfft2d(Call& call) {
  Builder& b = call.b;
  const Shape lengths = call.integers(1, "pair of lengths");
  const auto is_power_of_two = [](uint64_t n) { return n > 0 && (n & (n - 1)) == 0; };
  require(lengths.size() == 2 && is_power_of_two(lengths[0]) && is_power_of_two(lengths[1]),
          "its lengths ", lengths, " are not two powers of 2");
  Value x = call.input(0);
  x = compose::slice_axis(b, x, -2, 0, std::min(b.shape(x)[b.axis_of(x, -2)], lengths[0]));
  x = compose::fourier(b, compose::insert_axis(b, x, -2),
                       {lengths[1], compose::one_sided_bins(lengths[1])});
  if (lengths[0] > 1) {
    Axes swapped = identity_order(b.rank(x));
    std::swap(swapped.back(), swapped[swapped.size() - 3]);
    x = compose::fourier(b, b.transpose(x, swapped), {lengths[0], lengths[0]});
    x = b.transpose(x, swapped);
  }
  return compose::unstack(b, x, -2, 2);
}

template <size_t index>
Results part(Call& call) {
  return call.complex_input(0)[index];
}

// From the ratio of the parts, since their squares could overflow or vanish.
Results complex_abs(Call& call) {
  Builder& b = call.b;
  const auto [real, imaginary] = call.complex_input(0);
  const std::vector<Value> sizes = {b.apply(Fn::kAbs, {real}), b.apply(Fn::kAbs, {imaginary})};
  const Value larger = b.apply(Fn::kMax, sizes);
  const Value divisor = compose::clip(b, larger, FLT_MIN, FLT_MAX);
  const Value ratio = b.apply(Fn::kDiv, {b.apply(Fn::kMin, sizes), divisor});
  const Value sum = compose::with_scalar(b, Fn::kAdd, b.apply(Fn::kMul, {ratio, ratio}), 1);
  return b.apply(Fn::kMul, {larger, b.apply(Fn::kSqrt, {sum})});
}

}  // namespace

Operators signal_operators() {
  constexpr std::string_view kLimits = "complex64 only";
  return {
      {"COMPLEX_ABS", 1, complex_abs, kLimits},
      {"IMAG", 1, part<1>, kLimits},
      {"REAL", 1, part<0>, kLimits},
      {"RFFT2D", 1, rfft2d},
  };
}

}  // namespace clpace::tflite
