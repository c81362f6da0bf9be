// Fourier transforms, and the windows and filter banks that go with them.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "compose/fourier.h"
#include "ort/operators.h"

namespace clpace::ort {
namespace {

// ONNX keeps the parts of a number on the last axis. This puts the transformed axis behind them.
Axes samples_last(int rank, int axis) {
  Axes order = identity_order(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

// The real signal that has these one-sided spectra. Most bins stand for their mirror image too.
Value real_signal(Builder& b, Value spectra, int64_t length) {
  const int64_t given = b.shape(spectra).back();
  const int64_t bins = std::clamp<int64_t>(compose::one_sided_bins(length), 0, given);
  std::vector<float> counts(host_elements(bins));
  for (int64_t bin = 0; bin < bins; ++bin) counts[bin] = bin == 0 || 2 * bin == length ? 1 : 2;
  const Value signal =
      compose::fourier(b, compose::slice_axis(b, spectra, -1, 0, bins),
                       {length, length, true, b.constant(Constant::of({bins}, counts))});
  return compose::slice_axis(b, signal, -2, 0, 1);
}

void check_dft(const Node& node) {
  const std::optional<Shape>& shape = node.input(0)->shape;
  require(!shape || shape->size() >= 3,
          "ONNX and ONNX Runtime read an input of rank 2 differently");
}

Value dft(Call& c) {
  Builder& b = c.b;
  const int rank = b.rank(c[0]);
  const int axis = c.node.version < 20 ? c.axis(1) : b.axis_of(c[0], c.has(2) ? c.integer(2) : -2);
  require(rank >= 3 && axis < rank - 1, "the shape ", b.shape(c[0]), " has no signal on axis ",
          axis);
  const Axes order = samples_last(rank, axis);
  const Value x = b.transpose(c[0], order);
  const bool inverse = c.node.flag("inverse");
  const bool one_sided = c.node.flag("onesided");
  const bool gives_reals = inverse && one_sided;
  const int64_t samples = b.shape(x).back();
  const int64_t length = c.has(1) ? c.integer(1) : gives_reals ? 2 * (samples - 1) : samples;
  const int64_t bins = one_sided ? compose::one_sided_bins(length) : length;
  const Value result =
      gives_reals ? real_signal(b, x, length) : compose::fourier(b, x, {length, bins, inverse});
  return b.transpose(result, inverse_order(order));
}

Value stft(Call& c) {
  Builder& b = c.b;
  const Value signal = b.rank(c[0]) == 2 ? compose::insert_axis(b, c[0], -1) : c[0];
  require(b.rank(signal) == 3, "the signal has the shape ", b.shape(signal));
  const std::optional<Value> window = c.has(2) ? c.inputs[2] : std::nullopt;
  const int64_t usual_length = window ? element_count(b.shape(*window)) : b.shape(signal)[1];
  const int64_t length = c.has(3) ? c.integer(3) : usual_length;
  const int64_t bins = c.node.flag("onesided", true) ? compose::one_sided_bins(length) : length;
  const Value frames = compose::transpose_matrices(b, b.frames(signal, 1, length, c.integer(1)));
  return compose::transpose_matrices(b, compose::fourier(b, frames, {length, bins, false, window}));
}

// The sum of terms[k] * cos(k * angle), where the angle makes one turn along the window.
Value cosine_window(Call& c, const std::array<double, 3>& terms) {
  const int64_t size = c.integer(0);
  std::vector<float> window(host_elements(size));
  const auto period = static_cast<double>(c.node.flag("periodic", true) ? size : size - 1);
  for (int64_t i = 0; i < size; ++i) {
    const double angle = 2 * M_PI / period * static_cast<double>(i);
    window[i] =
        static_cast<float>(terms[0] + terms[1] * std::cos(angle) + terms[2] * std::cos(2 * angle));
  }
  return c.b.constant(Constant::of({size}, window));
}

Value hann_window(Call& c) { return cosine_window(c, {0.5, -0.5, 0}); }

Value blackman_window(Call& c) { return cosine_window(c, {0.42, -0.5, 0.08}); }

Value hamming_window(Call& c) {
  if (c.node.version < 29) return cosine_window(c, {25.0 / 46, -21.0 / 46, 0});
  return cosine_window(c, {c.node.real("alpha", 0.54F), -c.node.real("beta", 0.46F), 0});
}

// The bins at which the bands start, peak and end. As ONNX defines them, they are evenly spaced in
// mels, and stop one space short of the upper edge.
Shape mel_corners(Call& c, int64_t bands, int64_t length) {
  const auto rate = static_cast<double>(c.integer(2));
  const auto bin_of = [&](double hertz) { return std::floor((length + 1.0) * hertz / rate); };
  const auto mels_at = [&](size_t index) {
    const std::vector<float> edge = c.reals(index);
    require(edge.size() == 1 && edge[0] >= 0 && rate > 0 &&
                bin_of(edge[0]) < static_cast<double>(compose::one_sided_bins(length)),
            "input ", index, " is not a frequency within the spectrum");
    return 2595 * std::log10(1 + edge[0] / 700.0);
  };
  const double lowest = mels_at(3);
  const double space = (mels_at(4) - lowest) / (bands + 2.0);
  require(space >= 0, "the lower edge is above the upper one");
  Shape corners(bands + 2);
  for (size_t i = 0; i < corners.size(); ++i) {
    const double mels = lowest + space * static_cast<double>(i);
    corners[i] = static_cast<int64_t>(bin_of(700 * (std::pow(10, mels / 2595) - 1)));
  }
  return corners;
}

Value mel_weight_matrix(Call& c) {
  const int64_t bands = c.integer(0);
  const int64_t length = c.integer(1);
  require(length >= 0, "the length of the transform is negative");
  const Shape shape = {compose::one_sided_bins(length), bands};
  std::vector<float> weights(host_elements(element_count(shape)));
  const Shape corners = mel_corners(c, bands, length);
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = corners[band + 1];
    const int64_t last =
        std::min<int64_t>(std::max<int64_t>(corners[band + 2] - 1, peak), shape[0] - 1);
    for (int64_t bin = corners[band]; bin <= last; ++bin) {
      const int64_t foot = corners[bin < peak ? band : band + 2];
      weights[bin * bands + band] =
          bin == peak ? 1 : static_cast<float>(bin - foot) / static_cast<float>(peak - foot);
    }
  }
  return c.b.constant(Constant::of(shape, weights));
}

void check_table(const Node& node) {
  require(is_float(node.outputs[0]->known_type()), "a table of integers is not implemented");
}

// An operator that makes a constant from these inputs.
Operator table(std::string_view name, int last_version, Operator::Translate make,
               std::vector<size_t> inputs = {0}) {
  return Operator{name, 17, last_version, kAny, std::move(make)}
      .planning(std::move(inputs))
      .folding(Folds::kOnKnownInputs)
      .limited(check_table, "floats only");
}

}  // namespace

Operators signal_operators() {
  return {
      table("BlackmanWindow", 17, blackman_window),
      Operator{"DFT", 17, 20, kFloat, dft}.planning({1, 2}).limited(check_dft, "rank 3 or more"),
      table("HammingWindow", 29, hamming_window),
      table("HannWindow", 17, hann_window),
      table("MelWeightMatrix", 17, mel_weight_matrix, {0, 1, 2, 3, 4}),
      Operator{"STFT", 17, 17, kFloat, stft}.planning({1, 3}),
  };
}

}  // namespace clpace::ort
