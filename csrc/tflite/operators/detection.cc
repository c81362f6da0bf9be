// The steps that turn a detector's predictions into a list of boxes.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "compose/ranking.h"
#include "tflite/flatbuffers.h"
#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

using compose::slice_axis;
using compose::with_scalar;

class Attributes {
 public:
  explicit Attributes(std::string_view buffer) : numbers_(numbers_in_map(buffer)) {}

  float real(const std::string& name) const { return static_cast<float>(number(name, 0)); }
  int64_t integer(const std::string& name, int otherwise = 0) const {
    const double value = number(name, otherwise);
    require(value >= 0 && value <= kMaxElements, "its ", name, " is out of range");
    return static_cast<int64_t>(value);
  }

 private:
  double number(const std::string& name, double otherwise) const {
    const auto found = numbers_.find(name);
    return found == numbers_.end() ? otherwise : found->second;
  }

  std::map<std::string, double> numbers_;
};

// For each place in the list: a box's number, negative if there is none, its class and its score.
struct Detections {
  Value boxes;
  Value classes;
  Value scores;
};

Value is_found(Builder& b, Value box) {
  return b.apply(Fn::kLessEqual, {b.scalar(0, DType::kI32), box});
}

Value zero_unless(Builder& b, Value is_used, Value x) {
  return b.apply(Fn::kSelect, {is_used, b.cast(x, DType::kF32), b.scalar(0.0F)});
}

Value count_of(Builder& b, Value is_used) {
  return b.reduce(b.cast(is_used, DType::kF32), op::Reduce::Kind::kSum, {-1}, false);
}

// Offsets of a centre and logarithms of sides, relative to each anchor, become two corners.
Value decode_boxes(Call& call, const Attributes& attributes) {
  Builder& b = call.b;
  const Constant known_anchors = call.known_input(2, "list of anchors");
  const Shape shape = call.input_shape(0);
  require(shape.size() == 3 && shape[0] == 1 && shape[2] >= 4 &&
              known_anchors.view.shape == Shape{shape[1], 4},
          "its boxes do not match its anchors");
  const std::vector<float> numbers = known_anchors.floats();
  for (size_t i = 0; i < numbers.size(); ++i) {
    require(i % 4 < 2 || numbers[i] >= 0, "an anchor has a negative side");
  }

  const Value codes = b.reshape(call.input(0), {shape[1], shape[2]});
  const auto unscaled = [&](int first, const char* y, const char* x) {
    const Constant scales = Constant::of({2}, std::vector{attributes.real(y), attributes.real(x)});
    return b.apply(Fn::kDiv, {slice_axis(b, codes, 1, first, 2), b.constant(scales)});
  };
  const std::vector<Value> anchors = compose::split(b, call.input(2), 1, {2, 2});
  const Value centres = b.apply(
      Fn::kAdd, {b.apply(Fn::kMul, {unscaled(0, "y_scale", "x_scale"), anchors[1]}), anchors[0]});
  const Value halves = b.apply(Fn::kMul, {b.apply(Fn::kExp, {unscaled(2, "h_scale", "w_scale")}),
                                          with_scalar(b, Fn::kMul, anchors[1], 0.5)});
  const Value signs = b.constant(Constant::of({2, 1}, std::vector<float>{-1, 1}));
  const Value reach = b.apply(Fn::kMul, {compose::insert_axis(b, halves, 1), signs});
  return b.reshape(b.apply(Fn::kAdd, {compose::insert_axis(b, centres, 1), reach}), {shape[1], 4});
}

// Each box competes with its best class alone. `scores` is [boxes, classes].
Detections by_best_class(Builder& b, Value boxes, Value scores, int64_t most,
                         const op::Suppress& limits) {
  const Value best = b.reduce(scores, op::Reduce::Kind::kMax, {1}, false);
  const Value kept = b.reshape(b.suppress(boxes, b.reshape(best, {1, -1}), most, limits), {most});
  const Value classes =
      b.reduce(b.gather(scores, kept, 0), op::Reduce::Kind::kFirstArgMax, {1}, false);
  return {kept, classes, b.gather(best, kept, 0)};
}

// Each class is thinned out on its own. Among equal scores, the earlier class comes first.
Detections by_each_class(Builder& b, Value boxes, Value scores, int64_t most, int64_t per_class,
                         const op::Suppress& limits) {
  const int64_t classes = b.shape(scores)[1];
  const Value rows = compose::transpose_matrices(b, scores);
  per_class = std::min(per_class, most);
  const Value kept = b.suppress(boxes, rows, per_class, limits);
  const Value none = b.scalar(NAN);  // which sorts last
  const Value kept_scores = b.apply(
      Fn::kSelect, {is_found(b, kept),
                    compose::take_from_rows(b, rows, with_scalar(b, Fn::kMax, kept, 0)), none});

  const Shape spare = {std::max<int64_t>(most - classes * per_class, 0)};
  const auto listed = [&](Value x, Value fill) {
    return compose::pad_with(b, b.reshape(x, {-1}), {0}, spare, fill);
  };
  const auto best = compose::top_k(b, listed(kept_scores, none), 0, most, true);
  const Value row = b.apply(Fn::kDiv, {best.positions, b.scalar(per_class, DType::kI32)});
  return {b.gather(listed(kept, b.scalar(-1, DType::kI32)), best.positions, 0), row, best.values};
}

// Places beyond the count are zeros. The CPU's fast mode does not write them at all.
Results detection_post_process(Call& call) {
  Builder& b = call.b;
  for (int i = 0; i < call.output_count(); ++i) {
    require(call.output_tensor(i).type == abi::Type::kFloat32, "its outputs are not float32");
  }
  const Attributes attributes(call.custom_params());
  const op::Suppress limits{attributes.real("nms_score_threshold"),
                            attributes.real("nms_iou_threshold")};
  const int64_t most = attributes.integer("max_detections");
  const int64_t per_class = attributes.integer("detections_per_class", 100);
  const int64_t classes = attributes.integer("num_classes");
  require(attributes.integer("max_classes_per_detection") == 1,
          "it gives more than one class for a detection");
  require(limits.most_overlap > 0 && limits.most_overlap <= 1 && most > 0 && per_class > 0,
          "its limits are out of range");

  const Value boxes = decode_boxes(call, attributes);
  const Shape shape = call.input_shape(1);
  require(shape.size() == 3 && classes > 0 && (shape[2] == classes || shape[2] == classes + 1),
          "its scores do not match its classes");
  const Value all_scores = b.reshape(call.input(1), {b.shape(boxes)[0], shape[2]});
  const Value scores = slice_axis(b, all_scores, 1, shape[2] - classes, classes);
  const Detections found = attributes.integer("use_regular_nms") != 0
                               ? by_each_class(b, boxes, scores, most, per_class, limits)
                               : by_best_class(b, boxes, scores, most, limits);

  const Value is_used = b.reshape(is_found(b, found.boxes), {1, most});
  const Value corners = b.gather(boxes, found.boxes, 0);
  return std::vector{zero_unless(b, compose::insert_axis(b, is_used, 2), corners),
                     zero_unless(b, is_used, found.classes), zero_unless(b, is_used, found.scores),
                     count_of(b, is_used)};
}

float known_number(Call& call, int input, std::string_view role) {
  const std::vector<float> numbers = call.known_input(input, role).floats();
  require(numbers.size() == 1, "its ", role, " is not a single number");
  return numbers[0];
}

// Unlike the operator above, this one rejects a score or an overlap that equals its threshold.
op::Suppress strict_limits(Call& call) {
  const float overlap = known_number(call, 3, "overlap threshold");
  const float score = known_number(call, 4, "score threshold");
  require(overlap >= FLT_MIN && overlap <= 1, "its overlap threshold is out of range");
  // A device may take the float that follows zero for zero.
  return {score == 0 ? FLT_MIN : std::nextafter(score, INFINITY), std::nextafter(overlap, 0.0F)};
}

Results non_max_suppression(Call& call) {
  Builder& b = call.b;
  const bool gives_scores = call.has_input(5);
  require(call.input_tensor(0).type == abi::Type::kFloat32 &&
              call.input_tensor(1).type == abi::Type::kFloat32,
          "its inputs are not float32");
  require(!gives_scores || known_number(call, 5, "sigma") == 0, "it lowers scores softly");
  const Value scores = call.input(1);
  require(b.rank(scores) == 1 && call.input_shape(0).size() == 2,
          "its inputs have the wrong ranks");

  // Either diagonal, in either direction, describes a box.
  const std::vector<Value> ends = compose::split(b, call.input(0), 1, {2, 2});
  const Value boxes = b.concat({b.apply(Fn::kMin, ends), b.apply(Fn::kMax, ends)}, 1);
  const int64_t most = call.integer(2, "greatest count");
  require(most > 0, "it keeps no boxes");
  const Value kept = b.reshape(
      b.suppress(boxes, compose::insert_axis(b, scores, 0), most, strict_limits(call)), {most});

  const Value is_used = is_found(b, kept);
  std::vector<Value> results = {with_scalar(b, Fn::kMax, kept, 0)};
  if (gives_scores) results.push_back(zero_unless(b, is_used, b.gather(scores, results[0], 0)));
  results.push_back(b.cast(count_of(b, is_used), DType::kI32));
  return results;
}

}  // namespace

Operators detection_operators() {
  return {
      {"NON_MAX_SUPPRESSION_V4", 1, non_max_suppression,
       "float32; constant limits; at most 512 boxes"},
      {"NON_MAX_SUPPRESSION_V5", 1, non_max_suppression, "as V4, and a sigma of 0"},
      {"TFLite_Detection_PostProcess", 1, detection_post_process,
       "constant anchors; one class for a detection; at most 512 detections"},
  };
}

}  // namespace clpace::tflite
