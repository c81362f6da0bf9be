#include "lowering/ranges.h"

#include <cstdint>

#include "graph/memo.h"

namespace clpace {
namespace {

Range exactly(double number) { return {number, number, number == std::rint(number)}; }

// Of a count that is not zero, at any size of the inputs.
Range counting(Size count) {
  return count.is_open() ? Range{1, kMaxElements, true} : exactly(static_cast<double>(count));
}

Range either(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.is_whole && b.is_whole};
}

Range negated(const Range& a) { return {-a.high, -a.low, a.is_whole}; }

Range magnitude(const Range& a) { return {std::max({a.low, -a.high, 0.0}), a.size(), a.is_whole}; }

Range sum(const Range& a, const Range& b) {
  const Range result{a.low + b.low, a.high + b.high, a.is_whole && b.is_whole};
  return std::isnan(result.low) || std::isnan(result.high) ? Range() : result;
}

Range product(const Range& a, const Range& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high, a.is_whole && b.is_whole};
}

Range reciprocal(const Range& a) {
  if (a.low >= 0) return {1 / std::abs(a.high), 1 / std::abs(a.low)};
  return a.high < 0 ? Range{1 / a.high, 1 / a.low} : Range();
}

Range power(const Range& base, const Range& exponent) {
  const bool is_known = exponent.low == exponent.high;
  if (base.low < 0 && (!is_known || std::fmod(exponent.low, 2) != 0)) return {};
  if (!is_known) return {0, INFINITY};
  const Range sizes = magnitude(base);
  const auto [low, high] =
      std::minmax({std::pow(sizes.low, exponent.low), std::pow(sizes.high, exponent.low)});
  return {low, high};
}

// Of a function that never falls, and is defined from `start` on.
Range rising(Fn fn, const Range& a, double start = -INFINITY) {
  const auto at = [&](double x) {
    x = std::max(x, start);
    const double beyond_floats = std::copysign(INFINITY, x);
    return signature_of(fn).evaluate(static_cast<float>(std::abs(x) > 3e38 ? beyond_floats : x));
  };
  return {at(a.low), at(a.high)};
}

Range of_type(DType type) {
  if (type == DType::kBool) return {0, 1, true};
  if (type == DType::kU8) return {0, UINT8_MAX, true};
  if (type == DType::kI8) return {INT8_MIN, INT8_MAX, true};
  return {-INFINITY, INFINITY, !is_float(type)};
}

Value source_of(const Graph& graph, Value value) {
  while (is_reindexing(graph[value])) value = graph[value].operands[0];
  return value;
}

// Whether it is x - max(x), as in a softmax that is spelled out.
bool takes_away_maximum(const Graph& graph, const Node& node) {
  if (function_of(node) != Fn::kSub) return false;
  const Node* maximum = &graph[source_of(graph, node.operands[1])];
  if (function_of(*maximum) == Fn::kMax) {
    const size_t variable = graph[maximum->operands[0]].constant ? 1 : 0;
    maximum = &graph[source_of(graph, maximum->operands[variable])];
  }
  const auto* reduce = maximum->as<op::Reduce>();
  return reduce != nullptr && reduce->kind == op::Reduce::Kind::kMax &&
         source_of(graph, maximum->operands[0]) == source_of(graph, node.operands[0]);
}

Range of_function(Fn fn, const Node& node, const Ranges& ranges) {
  const Range& a = ranges[node.operands.front()];
  const Range& b = ranges[node.operands.back()];
  const bool whole = a.is_whole && b.is_whole;
  switch (fn) {
    case Fn::kAbs:
      return magnitude(a);
    case Fn::kNeg:
      return negated(a);
    case Fn::kSign:
      return {-1, 1, true};
    case Fn::kSin:
    case Fn::kCos:
      return {-1, 1};
    case Fn::kFloor:
    case Fn::kCeil:
    case Fn::kRoundHalfEven:
    case Fn::kRoundHalfAway:
      return {std::floor(a.low), std::ceil(a.high), true};
    case Fn::kExp:
    case Fn::kExpm1:
    case Fn::kAtan:
    case Fn::kTanh:
    case Fn::kErf:
    case Fn::kSigmoid:
      return rising(fn, a);
    case Fn::kSqrt:
    case Fn::kLog:
      return rising(fn, a, 0);
    case Fn::kLog1p:
      return rising(fn, a, -1);
    case Fn::kRsqrt:
      return reciprocal(rising(Fn::kSqrt, a, 0));
    case Fn::kAdd:
      return sum(a, b);
    case Fn::kSub:
      return sum(a, negated(b));
    case Fn::kMul:
      return is_square(node, ranges) ? product(magnitude(a), magnitude(a)) : product(a, b);
    case Fn::kDiv:
      return product(a, reciprocal(b));
    case Fn::kPow:
      return power(a, b);
    case Fn::kMin:
      return {std::min(a.low, b.low), std::min(a.high, b.high), whole};
    case Fn::kMax:
      return {std::max(a.low, b.low), std::max(a.high, b.high), whole};
    case Fn::kSelect:
      return either(ranges[node.operands[1]], b);
    case Fn::kCast:
      return a;
    default:
      return {};
  }
}

Range of_product(const Graph& graph, const Node& node, const Ranges& ranges) {
  const auto* conv = node.as<op::Conv>();
  const Range pixels =
      either(either(ranges[node.operands[0]], exactly(0)), exactly(conv ? conv->pad_value : 0));
  const Node& weights = graph[node.operands[1]];
  // The census counts an open axis once. That suits the batches of a matrix product alone.
  const auto first_summed = conv ? weights.shape.begin() : weights.shape.end() - 2;
  if (weights.constant && !Shape(first_summed, weights.shape.end()).is_open()) {
    const Range& sums = ranges.censuses[node.operands[1]].column_sums;
    return sum(product(pixels, {0, sums.high}), product(pixels, {sums.low, 0}));
  }
  const Size terms = element_count(weights.shape) / std::max<Size>(weights.shape.back(), 1);
  return product(product(pixels, ranges[node.operands[1]]), {0, counting(terms).high});
}

Range of_reduction(op::Reduce::Kind kind, const Range& a, const Range& count) {
  using Kind = op::Reduce::Kind;
  if (kind == Kind::kSum) return product(a, count);
  if (kind == Kind::kMean) return {a.low, a.high};
  if (kind == Kind::kMax || kind == Kind::kMin) return a;
  return kind == Kind::kProduct ? Range() : Range{0, count.high, true};
}

Range of_normalization(op::Normalize::Kind kind, double count) {
  using Kind = op::Normalize::Kind;
  if (kind == Kind::kSoftmax) return {0, 1};
  if (kind == Kind::kLogSoftmax) return {-INFINITY, 0};
  return {-std::sqrt(count), std::sqrt(count)};
}

Range of_operation(const Graph& graph, const Node& node, const Ranges& ranges) {
  if (node.operands.empty()) return of_type(node.type);
  const Range& first = ranges[node.operands[0]];
  if (only_moves(node)) {
    if (const auto* pad = node.as<op::Pad>()) return either(first, exactly(pad->value));
    if (node.as<op::Gather>()) return first;
    Range all = first;
    for (const Value operand : node.operands) all = either(all, ranges[operand]);
    return all;
  }
  if (const auto* reduce = node.as<op::Reduce>()) {
    const Shape reduced = permute(graph[node.operands[0]].shape, reduce->axes);
    return of_reduction(reduce->kind, first, counting(element_count(reduced)));
  }
  if (!is_float(node.type)) return of_type(node.type);
  if (takes_away_maximum(graph, node)) return {-INFINITY, 0};
  if (const auto fn = function_of(node)) return of_function(*fn, node, ranges);
  if (is_product(node)) return of_product(graph, node, ranges);
  if (node.as<op::Pool>()) return either(first, {0, 0});
  if (node.as<op::Attention>()) return either(ranges[node.operands[2]], {0, 0});
  if (const auto* normalize = node.as<op::Normalize>()) {
    return of_normalization(normalize->kind, counting(node.shape.back()).high);
  }
  return {};
}

// A constant's elements as floats, a part at a time, so that no copy of the whole is made.
class Slabs {
 public:
  explicit Slabs(Constant constant) : whole_(std::move(constant)) {
    const Shape& shape = whole_.view.shape;
    while (axis_ + 1 < shape.size() && shape[axis_] == 1) ++axis_;
    slice_ = element_count(shape) / shape[axis_];
  }

  // At least the rest of the row. `first` must not go back.
  const float* from(int64_t first) {
    constexpr int64_t kElements = 1U << 16U;
    if (first >= start_ + static_cast<int64_t>(values_.size())) {
      Constant slab = whole_;
      Size& size = slab.view.shape[axis_];
      const bool is_one_row = axis_ + 1 == slab.view.shape.size();
      if (!is_one_row) size = std::min<int64_t>(ceil_div(kElements, slice_), size - first / slice_);
      slab.view.offset += first / slice_ * slab.view.strides[axis_];
      values_ = slab.floats();
      start_ = first;
    }
    return &values_[first - start_];
  }

 private:
  Constant whole_;
  size_t axis_ = 0;
  int64_t slice_ = 1;
  int64_t start_ = 0;
  std::vector<float> values_;
};

// Reads each stored element once, in the order of memory.
Census take_census(const Constant& original) {
  Constant constant = original;
  View& view = constant.view;
  const int64_t elements = element_count(view.shape);
  Census census{exactly(0)};
  if (elements == 0) return census;
  while (view.shape.size() < 2) {
    view.shape.insert(view.shape.begin(), 1);
    view.strides.insert(view.strides.begin(), 0);
  }
  const int rank = static_cast<int>(view.shape.size());
  for (int axis = 0; axis < rank; ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  const int64_t rows = view.shape[rank - 2];
  const int64_t columns = view.shape[rank - 1];
  const auto spacing = [&](int axis) {
    return view.shape[axis] == 1 ? INT64_MAX : std::abs(view.strides[axis]);
  };
  Axes order = identity_order(rank);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return spacing(a) > spacing(b); });
  view = view.transposed(order);
  const std::vector<int64_t> strides = View::dense(view.shape).strides;
  const std::vector<int64_t> steps = permute(strides, inverse_order(order));

  census.row_sizes.resize(rows);
  census.column_sizes.resize(columns);
  std::vector<double> gains(columns);
  std::vector<double> losses(columns);
  Range range{INFINITY, -INFINITY, true};
  const int64_t stored = element_count(view.shape);
  const int64_t run = view.shape.back();
  Slabs slabs(constant);
  const int64_t row_step = order.back() == rank - 2 ? 1 : 0;
  const int64_t column_step = order.back() == rank - 1 ? 1 : 0;
  for (int64_t first = 0; first < stored; first += run) {
    int64_t row = first / steps[rank - 2] % rows;
    int64_t column = first / steps[rank - 1] % columns;
    const float* values = slabs.from(first);
    for (int64_t i = 0; i < run; ++i, row += row_step, column += column_step) {
      const float value = values[i];
      if (std::isnan(value)) continue;
      range.low = std::min<double>(range.low, value);
      range.high = std::max<double>(range.high, value);
      range.is_whole = range.is_whole && value == std::rint(value);
      gains[column] += std::max(value, 0.0F);
      losses[column] += std::min(value, 0.0F);
      const float size = std::isinf(value) ? 0 : std::abs(value);
      census.row_sizes[row] = std::max(census.row_sizes[row], size);
      census.column_sizes[column] = std::max(census.column_sizes[column], size);
    }
  }
  census.size = *std::max_element(census.row_sizes.begin(), census.row_sizes.end());
  const double repeats = static_cast<double>(elements) / static_cast<double>(stored);
  census.column_sums = {repeats * *std::min_element(losses.begin(), losses.end()),
                        repeats * *std::max_element(gains.begin(), gains.end())};
  census.range = range.low <= range.high ? range : Range();
  return census;
}

}  // namespace

Ranges::Ranges(const Graph& graph) : of_values(graph.size()), censuses(graph.size()) {
  static auto& census_of = *new ConstantMemo<Census>(take_census);  // outlives exit
  const auto users = graph.users();
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (users[value].empty()) continue;
    if (node.constant) {
      censuses[value] = census_of(node.constant->without_open_repeats());
      of_values[value] = censuses[value].range;
    } else if (node.levels) {
      const double scale = node.levels->scale;
      of_values[value] = {scale * node.levels->low, scale * node.levels->high, scale == 1};
    } else {
      of_values[value] = of_operation(graph, node, *this);
      // It may be an open slice of a constant.
      if (is_reindexing(node)) censuses[value].size = censuses[node.operands[0]].size;
    }
  }
}

std::optional<Fn> function_of(const Node& node) {
  const auto* map = node.as<op::Elementwise>();
  return map != nullptr ? std::optional(map->fn) : std::nullopt;
}

bool only_moves(const Node& node) {
  return is_reindexing(node) || node.as<op::Concat>() || node.as<op::Gather>() ||
         node.as<op::Pad>();
}

bool is_square(const Node& node, const Ranges& ranges) {
  const std::optional<Fn> fn = function_of(node);
  if (fn == Fn::kMul) return node.operands[0] == node.operands[1];
  return fn == Fn::kPow && ranges[node.operands[1]].low >= 2;
}

}  // namespace clpace
