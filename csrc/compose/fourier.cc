// A short transform is one product with a constant matrix. A long one is made of short ones.
#include "compose/fourier.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <vector>

#include "base/error.h"
#include "compose/movement.h"

namespace clpace::compose {
namespace {

using Numbers = std::vector<std::complex<double>>;

constexpr int kParts = -2;
constexpr int64_t kMaxLength = 1U << 22U;
// Enough for the 512 real samples of most speech models.
constexpr int64_t kMaxMatrixElements = 1U << 19U;
constexpr int64_t kMaxFactor = 128;

int64_t sample_count(const Builder& b, Value x) { return b.shape(x).back(); }

Shape leading_sizes(const Builder& b, Value x) {
  const Shape shape = b.shape(x);
  return {shape.begin(), shape.end() + kParts};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// The same elements on exactly so many axes. Merging fewer of them keeps more views free.
Shape with_rank(Shape sizes, size_t rank) {
  while (sizes.size() > rank) {
    sizes[1] *= sizes[0];
    sizes.erase(sizes.begin());
  }
  sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  return sizes;
}

// exp(-2 pi i k / count) for each k, or its conjugate. Those on an axis are exact.
Numbers roots_of_unity(int64_t count, bool inverse) {
  constexpr std::array<std::complex<double>, 4> kQuarters = {{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
  Numbers roots(count);
  for (int64_t k = 0; k < count; ++k) {
    const std::complex<double> root =
        4 * k % count == 0 ? kQuarters[4 * k / count]
                           : std::polar(1.0, 2 * M_PI * static_cast<double>(k) / count);
    roots[k] = inverse ? root : std::conj(root);
  }
  return roots;
}

// x times complex constants, which lie in rows as long as its last axis.
Value multiplied(Builder& b, Value x, const Numbers& factors) {
  const int64_t columns = sample_count(b, x);
  const int64_t rows = static_cast<int64_t>(factors.size()) / columns;
  std::vector<float> reals;
  std::vector<float> imaginaries;
  for (const std::complex<double>& factor : factors) {
    reals.push_back(static_cast<float>(factor.real()));
    imaginaries.push_back(static_cast<float>(factor.imag()));
  }
  const Shape shape = rows > 1 ? Shape{rows, 1, columns} : Shape{1, columns};
  const Value real = b.constant(Constant::of(shape, reals));
  const Value imaginary = b.constant(Constant::of(shape, imaginaries));
  if (b.shape(x)[b.axis_of(x, kParts)] == 1) {
    return b.apply(Fn::kMul, {x, b.concat({real, imaginary}, kParts)});
  }
  const Value crossed = b.concat({b.apply(Fn::kNeg, {imaginary}), imaginary}, kParts);
  return b.apply(Fn::kAdd, {b.apply(Fn::kMul, {x, real}),
                            b.apply(Fn::kMul, {reverse(b, x, kParts), crossed})});
}

// As [parts, samples, 2 * bins].
Constant matrix_of(const Fourier& transform, int64_t parts, int64_t samples) {
  const Numbers roots = roots_of_unity(transform.length, transform.inverse);
  const double scale = transform.inverse ? 1.0 / transform.length : 1;
  const int64_t bins = transform.bins;
  std::vector<float> matrix(parts * samples * 2 * bins);
  for (int64_t row = 0; row < parts * samples; ++row) {
    const std::complex<double> unit = row < samples ? scale : std::complex<double>(0, scale);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const std::complex<double> weight = unit * roots[row % samples * bin % transform.length];
      matrix[2 * row * bins + bin] = static_cast<float>(weight.real());
      matrix[(2 * row + 1) * bins + bin] = static_cast<float>(weight.imag());
    }
  }
  return Constant::of({parts, samples, 2 * bins}, matrix);
}

// A pointwise convolution, since a matrix product would repeat the weights for each batch.
Value by_matrix(Builder& b, Value x, const Fourier& transform) {
  const int64_t parts = b.shape(x)[b.axis_of(x, kParts)];
  const int64_t depth = parts * sample_count(b, x);
  Value matrix = b.constant(matrix_of(transform, parts, sample_count(b, x)));
  if (transform.window) matrix = b.apply(Fn::kMul, {matrix, insert_axis(b, *transform.window, -1)});
  const Shape leading = leading_sizes(b, x);
  const Value spectra = b.conv(b.reshape(x, joined(with_rank(leading, 3), {depth})),
                               b.reshape(matrix, {1, 1, depth, 2 * transform.bins}), {});
  return b.reshape(spectra, joined(leading, {2, transform.bins}));
}

Value transformed(Builder& b, Value x, Fourier transform);

// Cooley and Tukey's split. With the samples in `height` rows: transform each column, turn each
// result by an angle that depends on its place, transform each row, and read the columns in turn.
Value by_factors(Builder& b, Value x, const Fourier& transform, int64_t height) {
  const int64_t width = transform.length / height;
  const Shape leading = leading_sizes(b, x);
  const Shape batch = with_rank(leading, 2);
  const int64_t parts = b.shape(x)[b.axis_of(x, kParts)];
  const int64_t filled_rows = ceil_div(sample_count(b, x), width);
  const Shape before(b.rank(x), 0);
  Shape after = before;
  after.back() = filled_rows * width - sample_count(b, x);
  const Value grid = b.reshape(b.pad(x, before, after), joined(batch, {parts, filled_rows, width}));

  const Value columns =
      transformed(b, b.transpose(grid, {0, 1, 4, 2, 3}), {height, height, transform.inverse});
  const Numbers roots = roots_of_unity(transform.length, transform.inverse);
  Numbers twiddles(roots.size());
  for (int64_t i = 0; i < transform.length; ++i) twiddles[i] = roots[i / height * (i % height)];
  const Value turned = b.transpose(multiplied(b, columns, twiddles), {0, 1, 4, 3, 2});

  const int64_t wanted = ceil_div(transform.bins, height);
  const Value rows = transformed(b, turned, {width, wanted, transform.inverse});
  const Value spectra =
      b.reshape(b.transpose(rows, {0, 1, 3, 4, 2}), joined(leading, {2, wanted * height}));
  return slice_axis(b, spectra, -1, 0, transform.bins);
}

// On the host, for a power of two: Stockham's form, which needs no reordering.
Numbers spectrum_of(Numbers numbers) {
  const size_t half = numbers.size() / 2;
  const Numbers roots = roots_of_unity(static_cast<int64_t>(numbers.size()), false);
  Numbers next(numbers.size());
  for (size_t run = 1; run <= half; run *= 2) {
    for (size_t i = 0; i < half; ++i) {
      const size_t start = i - i % run;
      next[start + i] = numbers[i] + numbers[i + half];
      next[start + i + run] = (numbers[i] - numbers[i + half]) * roots[start];
    }
    numbers.swap(next);
  }
  return numbers;
}

// Bluestein's way for a length with no small factor. Since 2 n k = n^2 + k^2 - (k - n)^2, the
// transform is a convolution with a chirp, and transforms of any greater length can compute that.
Value by_chirp(Builder& b, Value x, const Fourier& transform) {
  const int64_t samples = sample_count(b, x);
  int64_t padded = 1;
  while (padded < samples + transform.bins - 1) padded *= 2;
  const Numbers roots = roots_of_unity(2 * transform.length, transform.inverse);
  const auto chirp = [&](int64_t count) {
    Numbers values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = roots[i * i % (2 * transform.length)];
    return values;
  };
  const Numbers going_in = chirp(samples);
  const Numbers coming_out = chirp(transform.bins);
  const double scale = transform.inverse ? 1.0 / transform.length : 1;
  Numbers filter(padded);
  for (int64_t i = 0; i < transform.bins; ++i) filter[i] = scale * std::conj(coming_out[i]);
  for (int64_t i = 1; i < samples; ++i) filter[padded - i] = scale * std::conj(going_in[i]);

  const Value spectra = transformed(b, multiplied(b, x, going_in), {padded, padded});
  const Value filtered = multiplied(b, spectra, spectrum_of(filter));
  return multiplied(b, transformed(b, filtered, {padded, transform.bins, true}), coming_out);
}

Value transformed(Builder& b, Value x, Fourier transform) {
  const int64_t parts = b.shape(x)[b.axis_of(x, kParts)];
  const bool is_short = parts * sample_count(b, x) * 2 * transform.bins <= kMaxMatrixElements;
  if (transform.window && !(is_short && b.known(*transform.window))) {
    x = b.apply(Fn::kMul, {x, *transform.window});
    transform.window.reset();
  }
  if (is_short) return by_matrix(b, x, transform);
  for (int64_t factor = kMaxFactor; factor > 1; --factor) {
    if (transform.length % factor == 0 && factor * factor <= transform.length) {
      return by_factors(b, x, transform, factor);
    }
  }
  return by_chirp(b, x, transform);
}

}  // namespace

Value fourier(Builder& b, Value x, Fourier transform) {
  const int64_t parts = b.shape(x)[b.axis_of(x, kParts)];
  const int64_t samples = sample_count(b, x);
  require(parts == 1 || parts == 2, "a signal has one or two parts, not ", parts);
  require(samples > 0, "the signal is empty");
  require(transform.length >= 1 && transform.length <= kMaxLength, "the length ", transform.length,
          " of the transform is not between 1 and ", kMaxLength);
  require(!transform.window || b.shape(*transform.window) == Shape{samples},
          "the window does not have one weight for each of ", samples, " samples");
  const int64_t kept = std::min(samples, transform.length);
  if (transform.window) transform.window = slice_axis(b, *transform.window, 0, 0, kept);
  return transformed(b, slice_axis(b, x, -1, 0, kept), transform);
}

}  // namespace clpace::compose
