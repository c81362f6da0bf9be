#include "compose/fixed_point.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "base/error.h"
#include "compose/activations.h"

namespace clpace::compose {
namespace {

// The functions below work on the raw values of 16-bit numbers. One with no integer bits comes no
// closer to 1 than this.
constexpr int64_t kOne = INT16_MAX;

int64_t power_of_two(int exponent) {
  return static_cast<int64_t>(uint64_t{1} << static_cast<unsigned>(exponent));
}
int64_t raw(double number, int integer_bits) {
  return std::llround(std::ldexp(number, 15 - integer_bits));
}
int64_t in_16_bits(int64_t x) { return std::clamp<int64_t>(x, INT16_MIN, INT16_MAX); }
// The product has the integer bits of both.
int64_t times(int64_t a, int64_t b) { return in_16_bits(shift_rounding_up(a * b, 15)); }

// Four terms of Taylor's series around -1/8, for -1/4 <= a < 0.
int64_t exp_near_zero(int64_t a) {
  const int64_t x = a + raw(0.125, 0);
  const int64_t square = times(x, x);
  const int64_t higher = shift_rounding_away(times(square, square), 2) + times(square, x);
  const int64_t terms = x + shift_rounding_away(times(higher, raw(1.0 / 3, 0)) + square, 1);
  const int64_t centre = raw(std::exp(-0.125), 0);
  return in_16_bits(centre + times(centre, terms));
}

// exp(-a), as the series of a remainder, times a factor for each bit of the whole quarters in a.
int64_t exp_of_minus(int64_t a, int integer_bits) {
  if (a == 0) return kOne;
  const int64_t quarter = power_of_two(13 - integer_bits);
  int64_t quarters = (a - 1) / quarter;
  int64_t result = exp_near_zero((quarters * quarter - a) * power_of_two(integer_bits));
  for (int exponent = -2; quarters > 0; ++exponent, quarters /= 2) {
    if (quarters % 2 == 1) result = times(result, raw(std::exp(-std::ldexp(1.0, exponent)), 0));
  }
  return result;
}

// 2 / (1 + a) with two integer bits, by three of Newton's steps.
int64_t two_over_one_plus(int64_t a) {
  const int64_t half = shift_rounding_up(a + kOne, 1);
  int64_t x = raw(48.0 / 17, 2) + times(half, raw(-32.0 / 17, 2));
  for (int step = 0; step < 3; ++step) x += in_16_bits(4 * times(x, raw(1, 2) - times(half, x)));
  return x;
}

int64_t sigmoid(int64_t a, int integer_bits) {
  if (a == 0) return raw(0.5, 0);
  const int64_t upper = in_16_bits(2 * two_over_one_plus(exp_of_minus(std::abs(a), integer_bits)));
  return a > 0 ? upper : kOne - upper;
}

int64_t tanh(int64_t a, int integer_bits) {
  if (a == 0) return 0;
  const int64_t decay = exp_of_minus(std::abs(a), integer_bits + 1);
  const int64_t size = in_16_bits(4 * (two_over_one_plus(decay) - raw(1, 2)));
  return a > 0 ? size : -size;
}

// A model is translated several times, and its layers share their tables.
template <int64_t (*kFunction)(int64_t, int)>
Constant table_of(int integer_bits) {
  static std::mutex mutex;
  static auto& tables = *new std::map<int, Constant>();
  const std::lock_guard lock(mutex);
  if (tables.count(integer_bits) == 0) {
    constexpr int64_t kCount = UINT16_MAX + 1;
    std::vector<int64_t> results(kCount);
    for (int64_t a = INT16_MIN; a <= INT16_MAX; ++a) {
      results[a < 0 ? a + kCount : a] = kFunction(a, integer_bits);
    }
    tables[integer_bits] = Constant::of({kCount}, results, DType::kI32);
  }
  return tables[integer_bits];
}

}  // namespace

// The rounding changes nothing, but tells the compiler that the numbers must be exact.
Value whole(Builder& b, Value x) { return b.cast(b.apply(Fn::kRoundHalfEven, {x}), DType::kI32); }

Value saturated(Builder& b, Value x) { return clip(b, x, INT16_MIN, INT16_MAX); }

// A factor is a multiplier from 1/2 to 1, in 31 bits, between a left and a right shift.
Value rescale(Builder& b, Value x, const std::vector<double>& factors) {
  std::vector<int64_t> enlargements;
  std::vector<int64_t> multipliers;
  std::vector<int64_t> shifts;
  for (const double factor : factors) {
    require(factor >= 0x1p-31 && factor < 0x1p8, "it rescales by ", factor);
    int exponent = 0;
    int64_t multiplier = std::llround(std::ldexp(std::frexp(factor, &exponent), 31));
    if (multiplier > INT32_MAX) {
      multiplier /= 2;
      ++exponent;
    }
    enlargements.push_back(power_of_two(std::max(exponent, 0)));
    multipliers.push_back(multiplier);
    shifts.push_back(std::max(-exponent, 0));
  }
  const auto apply = [&](Fn fn, const std::vector<int64_t>& numbers) {
    const Shape shape = {static_cast<int64_t>(numbers.size())};
    x = b.apply(fn, {x, b.constant(Constant::of(shape, numbers, DType::kI32))});
  };
  if (*std::max_element(enlargements.begin(), enlargements.end()) > 1)
    apply(Fn::kMul, enlargements);
  apply(Fn::kFixedPointProduct, multipliers);
  apply(Fn::kRoundingShift, shifts);
  return x;
}

Constant sigmoid_table(int integer_bits) { return table_of<sigmoid>(integer_bits); }
Constant tanh_table(int integer_bits) { return table_of<tanh>(integer_bits); }

}  // namespace clpace::compose
