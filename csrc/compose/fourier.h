#pragma once

#include <optional>

#include "graph/builder.h"

namespace clpace::compose {

// A discrete Fourier transform. The samples are cut to its length, or padded with zeros.
struct Fourier {
  int64_t length = 1;
  // How many of the results are wanted, from the first.
  int64_t bins = 1;
  // An inverse transform also divides by the length.
  bool inverse = false;
  // One weight for each sample.
  std::optional<Value> window;
};

// The bins that tell all about the transform of a real signal.
inline int64_t one_sided_bins(int64_t length) { return length / 2 + 1; }

// From [..., parts, samples] to [..., 2, bins]. The real part comes first, and a real signal has no
// other.
Value fourier(Builder& b, Value x, Fourier transform);

}  // namespace clpace::compose
