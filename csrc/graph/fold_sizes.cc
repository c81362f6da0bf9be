// Arithmetic on shapes, with open sizes in them.
#include <algorithm>
#include <numeric>

#include "graph/fold.h"

namespace clpace {
namespace {

// Two for each axis, as in a list of paddings, and as many to spare.
constexpr int64_t kMostElements = int64_t{4} * kMaxRank;

bool is_short_list(const Node& node) {
  return (node.type == DType::kI32 || node.type == DType::kI64 || node.type == DType::kBool) &&
         !node.shape.is_open() && element_count(node.shape) <= kMostElements;
}

Shape elements_of(const Node& node) {
  return node.constant ? Shape(node.constant->integers()) : node.as<op::Sizes>()->elements;
}

// Within this, no function below overflows, and no cast wraps.
bool is_moderate(Size size) { return size >= -INT32_MAX && size <= INT32_MAX; }

std::optional<Size> applied(Fn fn, DType type, const Shape& arguments) {
  const Size a = arguments.front();
  const Size b = arguments.back();
  if (fn == Fn::kSelect) return a != 0 ? arguments[1] : b;
  if (fn == Fn::kMin) return std::min(a, b);
  if (fn == Fn::kMax) return std::max(a, b);
  if (!is_moderate(a) || !is_moderate(b)) return std::nullopt;
  switch (fn) {
    case Fn::kAbs:
      return a < 0 ? -a : a;
    case Fn::kNeg:
      return -a;
    case Fn::kAdd:
      return a + b;
    case Fn::kSub:
      return a - b;
    case Fn::kMul:
      return a * b;
    case Fn::kDiv:
      return b == 0 ? Size(0) : a / b;
    case Fn::kRemainder:
      return b == 0 ? Size(0) : a % b;
    case Fn::kEqual:
      return a == b;
    case Fn::kLess:
      return a < b;
    case Fn::kLessEqual:
      return a <= b;
    case Fn::kCast:
      return type == DType::kBool ? Size(a != 0) : a;
    default:
      return std::nullopt;
  }
}

std::optional<Shape> mapped(const Graph& graph, const Node& node, Fn fn) {
  std::vector<Shape> arguments(element_count(node.shape));
  for (const Value operand : node.operands) {
    const Shape elements = elements_of(graph[operand]);
    auto next = arguments.begin();
    for (const int64_t at : View::dense(graph[operand].shape).broadcast_to(node.shape).offsets())
      (next++)->push_back(elements[at]);
  }
  Shape results;
  for (const Shape& each : arguments) {
    const std::optional<Size> result = applied(fn, node.type, each);
    if (!result || (node.type == DType::kI32 && !is_moderate(*result))) return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

// Moves the elements' numbers as constants, and then looks them up.
std::optional<Shape> moved(const Graph& graph, Node node) {
  Graph numbered;
  Shape all;
  node.type = DType::kI64;
  for (Value& operand : node.operands) {
    const Node& source = graph[operand];
    const Shape elements = elements_of(source);
    std::vector<int64_t> numbers(elements.size());
    std::iota(numbers.begin(), numbers.end(), all.size());
    all.insert(all.end(), elements.begin(), elements.end());
    operand = numbered.size();
    const bool is_index = node.as<op::Gather>() && operand == 1;
    if (is_index) numbers = elements;
    numbered.nodes.push_back({node.type, source.shape, Constant::of(source.shape, numbers)});
  }
  const std::optional<Constant> picks = fold(numbered, node);
  if (!picks) return std::nullopt;
  Shape results;
  for (const int64_t number : picks->integers()) results.push_back(all[number]);
  return results;
}

}  // namespace

std::optional<Shape> fold_sizes(const Graph& graph, const Node& node) {
  const auto has_sizes = [&](Value operand) { return graph[operand].as<op::Sizes>() != nullptr; };
  const auto is_listed = [&](Value operand) {
    return (graph[operand].constant || has_sizes(operand)) && is_short_list(graph[operand]);
  };
  const std::vector<Value>& operands = node.operands;
  if (std::none_of(operands.begin(), operands.end(), has_sizes) || !is_short_list(node) ||
      !std::all_of(operands.begin(), operands.end(), is_listed)) {
    return std::nullopt;
  }
  const auto* map = node.as<op::Elementwise>();
  return map != nullptr ? mapped(graph, node, map->fn) : moved(graph, node);
}

}  // namespace clpace
