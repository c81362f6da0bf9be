#include "graph/pattern.h"

#include <algorithm>

#include "graph/fold.h"
#include "graph/limits.h"

namespace clpace {
namespace {

// With these, no ramp overflows 32 bits where it is added up.
constexpr int kMostVisits = 64;
constexpr int64_t kLargestTerm = 1U << 23U;

// Which of a node's elements a row and a column stand for: the index along each axis. Nothing for
// one that runs along the stack.
using Indices = std::vector<std::optional<Ramp>>;

Ramp plus(const Ramp& a, int64_t factor, const Ramp& b) {
  return {a.first + factor * b.first, a.down + factor * b.down, a.across + factor * b.across};
}

bool is_modest(Size term) { return term >= -kLargestTerm && term <= kLargestTerm; }

Indices within(const Shape& shape, Indices indices) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) indices[axis] = Ramp();
  }
  return indices;
}

Indices of_matrices(size_t rank) {
  Indices indices(rank);
  if (rank > 0) indices[rank - 1] = Ramp{0, 0, 1};
  if (rank > 1) indices[rank - 2] = Ramp{0, 1, 0};
  return indices;
}

// Those of a reindexing node's operand.
std::optional<Indices> before(const Node& node, const Shape& operand, Indices indices) {
  if (const auto* transpose = node.as<op::Transpose>())
    return permute(indices, inverse_order(transpose->order));
  if (const auto* slice = node.as<op::Slice>()) {
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      std::optional<Ramp>& index = indices[axis];
      if (index) index = plus({slice->starts[axis]}, slice->steps[axis], *index);
    }
    return indices;
  }
  if (node.as<op::Broadcast>()) return indices;
  if (!node.as<op::Reshape>()) return std::nullopt;
  // It may only add and drop axes of size 1.
  Indices moved(operand.size());
  size_t own = 0;
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) continue;
    while (own < indices.size() && node.shape[own] == 1) ++own;
    if (own == indices.size() || !stays_equal(node.shape[own], operand[axis])) return std::nullopt;
    moved[axis] = indices[own++];
  }
  return moved;
}

// The axes along which the constant's elements may differ.
Axes varying_axes(const Constant& constant) {
  Axes axes;
  for (const int axis : identity_order(constant.view.shape.size())) {
    if (constant.view.strides[axis] != 0 && constant.view.shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

Constant only_along(Constant constant, const Axes& axes) {
  const View& view = constant.view;
  constant.view = {permute(view.shape, axes), permute(view.strides, axes), view.offset};
  return constant;
}

std::optional<Ramp> ramp_in(const Constant& constant, const Indices& indices) {
  const Axes axes = varying_axes(constant);
  if (axes.size() > 1) return std::nullopt;
  const std::vector<int64_t> line = only_along(constant, axes).integers();
  if (!std::all_of(line.begin(), line.end(), is_modest)) return std::nullopt;
  if (axes.empty()) return Ramp{line[0]};
  const int64_t step = line[1] - line[0];
  const auto is_uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  const std::optional<Ramp>& index = indices[axes[0]];
  if (!index || std::adjacent_find(line.begin(), line.end(), is_uneven) != line.end())
    return std::nullopt;
  return plus({line[0]}, step, *index);
}

// If the matrix is a triangle: the last column of its first row that is like the first.
std::optional<int64_t> diagonal_of(const Constant& matrix) {
  const int64_t columns = matrix.view.shape[1];
  if (size_of(matrix.type) > 4 || element_count(matrix.view.shape) > kMaxMadeElements)
    return std::nullopt;
  const std::vector<float> elements = matrix.floats();
  int64_t last = 0;
  while (last + 1 < columns && elements[last + 1] == elements[0]) ++last;
  for (int64_t at = 0; at < static_cast<int64_t>(elements.size()); ++at) {
    if (elements[at] != elements[at % columns <= at / columns + last ? 0 : columns - 1])
      return std::nullopt;
  }
  return last;
}

class Finder {
 public:
  Finder(const Graph& graph, bool has_one_row) : graph_(graph), has_one_row_(has_one_row) {}

  std::optional<Ramp> ramp(Value value, Indices indices) {
    const Node* node = source(value, indices);
    if (node == nullptr || (node->type != DType::kI32 && node->type != DType::kI64))
      return std::nullopt;
    if (node->constant) return ramp_in(*node->constant, indices);
    if (const auto* sizes = node->as<op::Sizes>()) {
      const bool is_one = sizes->elements.size() == 1 && is_modest(sizes->elements[0]);
      return is_one ? std::optional(Ramp{sizes->elements[0]}) : std::nullopt;
    }
    const auto* map = node->as<op::Elementwise>();
    if (map == nullptr) return std::nullopt;
    if (map->fn == Fn::kCast) return ramp(node->operands[0], indices);
    if (map->fn != Fn::kAdd && map->fn != Fn::kSub) return std::nullopt;
    return combined(*node, map->fn == Fn::kAdd ? 1 : -1, indices);
  }

  std::optional<Triangle> triangle(Value value, Indices indices) {
    const Node* node = source(value, indices);
    if (node != nullptr && node->constant) return triangle_in(*node->constant, indices);
    const auto* map = node != nullptr ? node->as<op::Elementwise>() : nullptr;
    if (map == nullptr) return std::nullopt;
    if (map->fn == Fn::kLess || map->fn == Fn::kLessEqual) {
      if (const std::optional<Ramp> gap = combined(*node, -1, indices))
        return where_negative(plus(*gap, map->fn == Fn::kLess ? 0 : -1, {1}));
    }
    return mapped(*node, indices);
  }

 private:
  // The node that a chain of views begins with.
  const Node* source(Value value, Indices& indices) {
    for (; ++visits_ <= kMostVisits; value = graph_[value].operands[0]) {
      const Node& node = graph_[value];
      indices = within(node.shape, std::move(indices));
      if (!is_reindexing(node)) return &node;
      std::optional<Indices> earlier = before(node, graph_[node.operands[0]].shape, indices);
      if (!earlier) break;
      indices = std::move(*earlier);
    }
    return nullptr;
  }

  std::optional<Ramp> combined(const Node& node, int64_t sign, const Indices& indices) {
    const std::optional<Ramp> a = ramp(node.operands[0], indices);
    const std::optional<Ramp> b = a ? ramp(node.operands[1], indices) : std::nullopt;
    return a && b ? std::optional(plus(*a, sign, *b)) : std::nullopt;
  }

  // Whether it is column - row and a constant.
  bool crosses_diagonals(const Ramp& ramp) const {
    return ramp.across == 1 && (has_one_row_ || ramp.down == -1);
  }

  std::optional<Triangle> where_negative(const Ramp& ramp) const {
    const auto flags = [](int64_t first) {
      return Constant::of({2}, std::vector{first, 1 - first}, DType::kBool);
    };
    if (crosses_diagonals(ramp)) return Triangle{-ramp.first - 1, flags(1)};
    if (crosses_diagonals(plus({}, -1, ramp))) return Triangle{ramp.first, flags(0)};
    return std::nullopt;
  }

  std::optional<Triangle> triangle_in(const Constant& constant, const Indices& indices) const {
    const Axes axes = varying_axes(constant);
    Constant matrix = only_along(constant, axes);
    View& view = matrix.view;
    if (axes.empty()) {
      view = view.broadcast_to({2});
      return Triangle{std::nullopt, matrix};
    }
    if (axes.size() != 2) return std::nullopt;
    const std::optional<Ramp>& row = indices[axes[0]];
    const std::optional<Ramp>& column = indices[axes[1]];
    if (!row || !column || !crosses_diagonals(plus(*column, -1, *row))) return std::nullopt;
    const std::optional<int64_t> diagonal = diagonal_of(matrix);
    if (!diagonal) return std::nullopt;
    view = {{2}, {(view.shape[1] - 1) * view.strides[1]}, view.offset};
    return Triangle{*diagonal + row->first - column->first, matrix};
  }

  // Elementwise work on triangles with one diagonal is work on their two values.
  std::optional<Triangle> mapped(Node node, const Indices& indices) {
    Graph pairs;
    std::optional<Size> offset;
    for (Value& operand : node.operands) {
      const std::optional<Triangle> part = triangle(operand, indices);
      if (!part || (offset && part->offset && !stays_equal(*offset, *part->offset)))
        return std::nullopt;
      if (part->offset) offset = part->offset;
      operand = pairs.size();
      pairs.nodes.push_back({part->values.type, {2}, part->values});
    }
    node.shape = {2};
    const std::optional<Constant> values = fold(pairs, node);
    return values ? std::optional(Triangle{offset, *values}) : std::nullopt;
  }

  const Graph& graph_;
  bool has_one_row_;
  int visits_ = 0;
};

}  // namespace

std::optional<Ramp> ramp_of(const Graph& graph, Value value) {
  return Finder(graph, false).ramp(value, of_matrices(graph[value].shape.size()));
}

std::optional<Triangle> triangle_of(const Graph& graph, Value value, const Shape& shape) {
  if (shape.size() < 2) return std::nullopt;
  return Finder(graph, shape.end()[-2] == 1).triangle(value, of_matrices(shape.size()));
}

}  // namespace clpace
