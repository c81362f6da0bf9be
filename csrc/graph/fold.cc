#include "graph/fold.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "graph/coding.h"
#include "graph/fold_memo.h"
#include "graph/limits.h"

namespace clpace {
namespace {

template <typename Number>
Number evaluate_common(Fn fn, Number a, Number b) {
  switch (fn) {
    case Fn::kSign:
      return a > 0 ? 1 : a < 0 ? -1 : a;
    case Fn::kMin:
      return b < a || std::isnan(b) ? b : a;
    case Fn::kMax:
      return a < b || std::isnan(b) ? b : a;
    case Fn::kEqual:
      return a == b;
    case Fn::kLess:
      return a < b;
    case Fn::kLessEqual:
      return a <= b;
    case Fn::kNot:
      return a == 0;
    case Fn::kAnd:
      return a != 0 && b != 0;
    case Fn::kOr:
      return a != 0 || b != 0;
    case Fn::kCast:
      return a;
    default:
      fail("cannot evaluate ", signature_of(fn).name);
  }
}

float evaluate(Fn fn, float a, float b) {
  switch (fn) {
    case Fn::kAbs:
      return std::abs(a);
    case Fn::kNeg:
      return -a;
    case Fn::kAdd:
      return a + b;
    case Fn::kSub:
      return a - b;
    case Fn::kMul:
      return a * b;
    case Fn::kDiv:
      return a / b;
    case Fn::kRemainder:
      return std::fmod(a, b);
    case Fn::kPow:
      return std::pow(a, b);
    case Fn::kAtan2:
      return std::atan2(a, b);
    default:
      const auto function = signature_of(fn).evaluate;
      return function != nullptr ? function(a) : evaluate_common(fn, a, b);
  }
}

int64_t evaluate(Fn fn, int64_t a, int64_t b) {
  // Unsigned arithmetic wraps, as the device's does.
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  switch (fn) {
    case Fn::kAbs:
      return a < 0 ? -x : x;
    case Fn::kNeg:
      return -x;
    case Fn::kAdd:
      return x + y;
    case Fn::kSub:
      return x - y;
    case Fn::kMul:
      return x * y;
    case Fn::kDiv:
      return b == 0 ? 0 : b == -1 ? -x : a / b;
    case Fn::kRemainder:
      return b == 0 || b == -1 ? 0 : a % b;
    case Fn::kFixedPointProduct:
      return shift_rounding_up(a * b, 31);
    case Fn::kRoundingShift:
      return shift_rounding_away(a, static_cast<int>(b));
    default:
      return evaluate_common(fn, a, b);
  }
}

template <typename Number>
Constant fold_elementwise(const Node& node, Fn fn, std::vector<Constant> operands,
                          std::vector<Number> (Constant::*numbers)() const) {
  for (Constant& operand : operands) operand.view = operand.view.broadcast_to(node.shape);
  std::vector<Number> result = (operands.back().*numbers)();
  if (fn == Fn::kSelect) {
    const std::vector<int64_t> condition = operands[0].integers();
    const std::vector<Number> chosen = (operands[1].*numbers)();
    for (size_t i = 0; i < result.size(); ++i) {
      if (condition[i] != 0) result[i] = chosen[i];
    }
  } else if (fn != Fn::kCast) {
    const std::vector<Number> first = (operands[0].*numbers)();
    for (size_t i = 0; i < result.size(); ++i) result[i] = evaluate(fn, first[i], result[i]);
  }
  return Constant::of(node.shape, result, node.type);
}

// A result put together from parts.
class Canvas {
 public:
  explicit Canvas(const Node& node)
      : node_(node),
        size_(size_of(node.type)),
        bytes_(host_bytes(element_count(node.shape) * size_)) {}

  void paste(const Constant& part, const Shape& corner) {
    const View target =
        View::dense(node_.shape).sliced(corner, Shape(corner.size(), 1), part.view.shape);
    const std::vector<std::byte> source = part.bytes();
    const std::byte* next = source.data();
    if (source.empty()) return;
    const size_t row_bytes = channels_of(target) * size_;
    for (const int64_t offset : rows_of(target).offsets()) {
      std::memcpy(&bytes_[offset * size_], next, row_bytes);
      next += row_bytes;
    }
  }

  Constant finish() const { return Constant::copy(node_.type, node_.shape, bytes_.data()); }

 private:
  const Node& node_;
  size_t size_;
  std::vector<std::byte> bytes_;
};

Constant fold_concat(const Node& node, int axis, const std::vector<Constant>& parts) {
  if (auto coded = axis == 1 ? side_by_side(parts) : std::nullopt) return std::move(*coded);
  Canvas canvas(node);
  Shape corner(node.shape.size(), 0);
  for (const Constant& part : parts) {
    canvas.paste(part, corner);
    corner[axis] += part.view.shape[axis];
  }
  return canvas.finish();
}

Constant fold_gather(const Node& node, const op::Gather& gather, const Constant& data,
                     const Constant& indices) {
  const int axis = gather.axis;
  Canvas canvas(node);
  Shape corner(node.shape.size(), 0);
  for (const int64_t index : indices.integers()) {
    const Size position = gather.position_of(index, data.view.shape[axis]);
    Constant row = data;
    row.view.offset += position * data.view.strides[axis];
    row.view.shape[axis] = 1;
    canvas.paste(row, corner);
    corner[axis] += 1;
  }
  return canvas.finish();
}

Constant fold_pad(const Node& node, const op::Pad& pad, const Constant& inside) {
  Constant background = Constant::of({}, std::vector<float>{pad.value});
  background.view = background.view.broadcast_to(node.shape);
  Canvas canvas(node);
  canvas.paste(background, Shape(node.shape.size(), 0));
  canvas.paste(inside, pad.before);
  return canvas.finish();
}

Constant computed(const Node& node, const std::vector<Constant>& operands) {
  if (const auto* sizes = node.as<op::Sizes>())
    return Constant::of(node.shape, std::vector<int64_t>(sizes->elements), node.type);
  if (is_reindexing(node))
    return Constant::copy(node.type, node.shape, expandable(operands[0]).bytes().data());
  int64_t given = 0;
  for (const Constant& operand : operands) given += stored_elements(operand);
  host_elements(element_count(node.shape), given);
  if (const auto* map = node.as<op::Elementwise>()) {
    return is_float(operands.back().type)
               ? fold_elementwise(node, map->fn, operands, &Constant::floats)
               : fold_elementwise(node, map->fn, operands, &Constant::integers);
  }
  if (const auto* concat = node.as<op::Concat>()) return fold_concat(node, concat->axis, operands);
  if (const auto* pad = node.as<op::Pad>()) return fold_pad(node, *pad, operands[0]);
  return fold_gather(node, *node.as<op::Gather>(), operands[0], operands[1]);
}

Constant remembered(const Node& node, const std::vector<Constant>& operands) {
  return FoldMemo::result_of(node, operands, [&] { return computed(node, operands); });
}

std::optional<Constant> viewed(const Node& node, const std::vector<Constant>& operands) {
  std::optional<View> view = operands.empty() ? std::nullopt : reindexed(node, operands[0].view);
  if (!view) return std::nullopt;
  for (size_t axis = 0; axis < view->shape.size(); ++axis) {
    if (view->strides[axis].is_open() && view->shape[axis] == 1) view->strides[axis] = 0;
  }
  return Constant{node.type, *view, operands[0].storage, operands[0].coding};
}

bool reaches_fixed_elements(const Constant& constant) {
  const View view = constant.without_open_repeats().view;
  return !view.shape.is_open() && !view.strides.is_open() && !view.offset.is_open();
}

// Elementwise work on constants that repeat along open axes is done once, and repeats too.
Constant repeated(const Node& node, std::vector<Constant> operands) {
  Node once = node;
  once.shape.clear();
  for (Constant& operand : operands) {
    operand = operand.without_open_repeats();
    once.shape = broadcast_shapes(once.shape, operand.view.shape);
  }
  Constant result = remembered(once, operands);
  result.view = result.view.broadcast_to(node.shape);
  return result;
}

}  // namespace

bool is_foldable(const Node& node) {
  return is_reindexing(node) || node.as<op::Elementwise>() || node.as<op::Concat>() ||
         node.as<op::Pad>() || node.as<op::Gather>() || node.as<op::Sizes>();
}

std::optional<Constant> fold(const Graph& graph, const Node& node) {
  if (element_count(node.shape) == 0) return Constant::borrow(node.type, node.shape, nullptr);
  const auto* sizes = node.as<op::Sizes>();
  if (!is_foldable(node) || (sizes != nullptr && sizes->elements.is_open())) return std::nullopt;
  std::vector<Constant> operands;
  for (const Value operand : node.operands) {
    const std::optional<Constant>& constant = graph[operand].constant;
    if (!constant) return std::nullopt;
    operands.push_back(*constant);
  }
  if (std::optional<Constant> view = viewed(node, operands))
    return reaches_fixed_elements(*view) ? std::move(view) : std::nullopt;
  if (!node.shape.is_open()) return remembered(node, operands);
  if (node.as<op::Elementwise>()) return repeated(node, std::move(operands));
  return std::nullopt;
}

Constant fold_pinned(const Graph& graph, Value value) {
  std::map<Value, Constant> results;
  for (std::vector<Value> wanted = {value}; !wanted.empty();) {
    const Value next = wanted.back();
    wanted.pop_back();
    if (results.try_emplace(next).second)
      wanted.insert(wanted.end(), graph[next].operands.begin(), graph[next].operands.end());
  }
  for (auto& [each, result] : results) {
    const Node& node = graph[each];
    std::vector<Constant> operands;
    operands.reserve(node.operands.size());
    for (const Value operand : node.operands) operands.push_back(results.at(operand));
    const std::optional<Constant> ready = node.constant ? node.constant : viewed(node, operands);
    result = ready ? *ready : remembered(node, operands);
    View& view = result.view;
    view = {view.shape.pinned(), view.strides.pinned(), int64_t{view.offset}};
  }
  return results.at(value);
}

}  // namespace clpace
