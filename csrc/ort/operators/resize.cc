// Resize and Upsample, as tables of taps. Coordinates are worked out in single precision, as ONNX
// Runtime does, so that both pick the same pixel at a tie.
#include <algorithm>
#include <cmath>

#include "ort/operators.h"

namespace clpace::ort {
namespace {

using Taps = Builder::Taps;

// What happens to one axis.
struct Stretch {
  int64_t from = 1;
  int64_t to = 1;
  float scale = 1;
  float crop_start = 0;
  float crop_end = 1;

  bool changes() const { return scale != 1 || to != from || crop_start != 0 || crop_end != 1; }
};

std::string coordinate_mode(const Node& node) {
  if (node.version < 11) return "asymmetric";
  return node.text("coordinate_transformation_mode", "half_pixel");
}

bool crops(const Node& node) { return coordinate_mode(node) == "tf_crop_and_resize"; }
bool picks_nearest(const Node& node) { return node.text("mode", "nearest") == "nearest"; }

// Where output pixel x lies in the input.
float source_of(const std::string& mode, const Stretch& axis, float x) {
  const auto from = static_cast<float>(axis.from);
  const auto to = static_cast<float>(axis.to);
  const float centered = (x + 0.5F) / axis.scale;
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "half_pixel") return centered - 0.5F;
  if (mode == "pytorch_half_pixel") return to > 1 ? centered - 0.5F : 0;
  if (mode == "tf_half_pixel_for_nn") return centered;
  if (mode == "align_corners") return to > 1 ? x * (from - 1) / (to - 1) : 0;
  if (mode == "half_pixel_symmetric") {
    const float margin = from / 2 * (1 - to / (axis.scale * from));
    return static_cast<float>(margin + (x + 0.5) / axis.scale - 0.5);
  }
  require(mode == "tf_crop_and_resize", "the coordinate mode ", mode, " is unknown");
  if (to <= 1) return (axis.crop_start + axis.crop_end) * (from - 1) / 2;
  return axis.crop_start * (from - 1) +
         x * (axis.crop_end - axis.crop_start) * (from - 1) / (to - 1);
}

std::vector<float> sources(const Node& node, const Stretch& axis) {
  const std::string mode = coordinate_mode(node);
  std::vector<float> result(host_elements(axis.to));
  for (int64_t x = 0; x < axis.to; ++x) result[x] = source_of(mode, axis, static_cast<float>(x));
  return result;
}

int64_t pixel_at(float position, const Stretch& axis) {
  return position > 0 ? static_cast<int64_t>(std::min<double>(position, axis.from - 1)) : 0;
}

Taps nearest_taps(const Node& node, const Stretch& axis) {
  constexpr float kTieWidth = 1e-6F;
  const char* old_rounding = axis.scale < 1 ? "ceil" : "floor";
  const std::string rounding =
      node.version < 11 ? old_rounding : node.text("nearest_mode", "round_prefer_floor");
  Taps taps{1, {}, std::vector<float>(axis.to, 1)};
  for (const float source : sources(node, axis)) {
    const float below = std::floor(source);
    const float past_middle = source - below - 0.5F;
    const bool up = rounding == "floor"               ? false
                    : rounding == "ceil"              ? source > below
                    : rounding == "round_prefer_ceil" ? past_middle >= -kTieWidth
                                                      : past_middle > kTieWidth;
    taps.positions.push_back(pixel_at(up ? below + 1 : below, axis));
  }
  return taps;
}

// Keys' cubic convolution kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Taps interpolating_taps(const Node& node, const Stretch& axis) {
  const bool is_cubic = node.text("mode", "") == "cubic";
  const double a = node.real("cubic_coeff_a", -0.75F);
  const bool exclude_outside = node.flag("exclude_outside");
  // Antialiasing widens the filter by as much as the image shrinks.
  const double narrowing = node.flag("antialias") ? std::min(axis.scale, 1.0F) : 1;
  const auto reach =
      std::llround(std::min<double>(std::ceil((is_cubic ? 2 : 1) / narrowing), kMaxElements));
  host_elements(2 * reach * axis.to);
  Taps taps{2 * reach};
  for (const float source : sources(node, axis)) {
    double total = 0;
    for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
      const float position = std::floor(source) + static_cast<float>(tap);
      const double distance = std::abs(double{position} - source) * narrowing;
      double weight = is_cubic ? cubic_weight(distance, a) : std::max(1 - distance, 0.0);
      if (exclude_outside && (position < 0 || position >= static_cast<float>(axis.from)))
        weight = 0;
      taps.positions.push_back(pixel_at(position, axis));
      taps.weights.push_back(static_cast<float>(weight));
      total += weight;
    }
    for (auto weight = taps.weights.end() - taps.count; weight != taps.weights.end(); ++weight) {
      if (total != 0) *weight = static_cast<float>(*weight / total);
    }
  }
  return taps;
}

Taps taps_for(const Node& node, const Stretch& axis) {
  host_elements(axis.to);
  if (!axis.changes()) {
    return {1, View::dense({axis.to}).offsets(), std::vector<float>(axis.to, 1)};
  }
  return picks_nearest(node) ? nearest_taps(node, axis) : interpolating_taps(node, axis);
}

void scale_axis(Stretch& axis, float scale, float length) {
  require(scale > 0 && length <= kMaxElements, "the scale ", scale, " is out of range");
  axis.scale = scale;
  axis.to = static_cast<int64_t>(length);
}

void fit_to_sizes(const Node& node, const Shape& sizes, const Axes& axes,
                  std::vector<Stretch>& stretches) {
  element_count(sizes);
  std::vector<float> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& axis = stretches[axes[i]];
    axis.to = sizes[i];
    if (axis.from > 0) axis.scale = static_cast<float>(axis.to) / static_cast<float>(axis.from);
    scales.push_back(axis.scale);
  }
  const std::string policy = node.text("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || scales.empty()) return;
  const auto [least, most] = std::minmax_element(scales.begin(), scales.end());
  const float scale = policy == "not_larger" ? *least : *most;
  for (const int index : axes) {
    Stretch& axis = stretches[index];
    scale_axis(axis, scale, std::round(scale * static_cast<float>(axis.from)));
  }
}

std::vector<Stretch> stretches_of(const Call& c) {
  std::vector<Stretch> stretches;
  for (const int64_t size : c.b.shape(c[0])) stretches.push_back({size, size});
  const Axes axes = c.axes_or_all(c.node.integers("axes"));
  const Attribute* attribute = c.node.find("scales");
  const auto scales = attribute ? attribute->reals : c.reals(c.node.version < 11 ? 1 : 2);
  const Shape sizes = c.integers(3);
  require(scales.size() + sizes.size() == axes.size() && (scales.empty() || sizes.empty()),
          "it needs either one scale or one size for each axis");

  if (scales.empty()) fit_to_sizes(c.node, sizes, axes, stretches);
  for (size_t i = 0; i < scales.size(); ++i) {
    Stretch& axis = stretches[axes[i]];
    scale_axis(axis, scales[i], scales[i] * static_cast<float>(axis.from));
  }
  if (crops(c.node)) {
    const std::vector<float> region = c.reals(1);
    require(region.size() == 2 * axes.size(), "the region needs two bounds for each axis");
    for (size_t i = 0; i < axes.size(); ++i) {
      stretches[axes[i]].crop_start = region[i];
      stretches[axes[i]].crop_end = region[axes.size() + i];
    }
  }
  return stretches;
}

Value resample(Call& c, const std::vector<Stretch>& axes) {
  Builder& b = c.b;
  const auto taps = [&](int axis) { return taps_for(c.node, axes[axis]); };
  Value x = c[0];
  if (is_float(b.type(x)) && axes.size() == 4 && !axes[0].changes()) {
    if (!axes[1].changes()) {
      return channels_first(b, b.resample(channels_last(b, x), taps(2), taps(3)));
    }
    if (!axes[3].changes()) return b.resample(x, taps(1), taps(2));
  }
  for (const int axis : c.axes_from(0)) {
    if (!axes[axis].changes()) continue;
    if (picks_nearest(c.node)) {
      x = b.gather(x, b.constant(Constant::of({axes[axis].to}, taps(axis).positions)), axis);
    } else {
      x = compose::as_height(b, x, axis, [&](Value image) {
        return b.resample(image, taps(axis), taps_for(c.node, Stretch()));
      });
    }
  }
  return x;
}

// Replaces the pixels whose source lies outside the input.
Value extrapolate(Call& c, Value x, const std::vector<Stretch>& axes) {
  Builder& b = c.b;
  const Value fill = compose::scalar_like(b, x, c.node.real("extrapolation_value", 0));
  for (const int index : c.axes_from(0)) {
    const Stretch& axis = axes[index];
    std::vector<int64_t> inside;
    for (const float source : sources(c.node, axis)) {
      inside.push_back(source >= 0 && source <= static_cast<float>(axis.from - 1) ? 1 : 0);
    }
    if (std::count(inside.begin(), inside.end(), 0) == 0) continue;
    const Value mask = b.constant(Constant::of({axis.to}, inside, DType::kBool));
    x = c.select(compose::along_axis(b, mask, x, index), x, fill);
  }
  return x;
}

void check_resize(const Node& node) {
  require(picks_nearest(node) || is_float(node.input(0)->known_type()),
          "integers are not interpolated");
}

Value resize(Call& c) {
  const std::vector<Stretch> axes = stretches_of(c);
  Shape result;
  for (const Stretch& axis : axes) result.push_back(axis.to);
  // As in ONNX Runtime, scales that change no size change no pixel.
  if (result == c.b.shape(c[0]) && !crops(c.node)) return c[0];
  if (element_count(result) == 0) return c.b.broadcast(compose::scalar_like(c.b, c[0], 0), result);
  const Value resized = resample(c, axes);
  return crops(c.node) ? extrapolate(c, resized, axes) : resized;
}

}  // namespace

Operators resize_operators() {
  constexpr std::string_view kLimits = "integers in nearest mode only";
  return {
      Operator{"Resize", 10, 19, kAny, resize}.planning({1, 2, 3}).limited(check_resize, kLimits),
      Operator{"Upsample", 7, 9, kAny, resize}.planning({1}).limited(check_resize, kLimits),
  };
}

}  // namespace clpace::ort
