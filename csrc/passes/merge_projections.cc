#include <algorithm>
#include <map>

#include "graph/coding.h"
#include "passes/passes.h"
#include "passes/rebuilder.h"

namespace clpace {
namespace {

using Users = std::vector<std::vector<Value>>;

// (x * weights + bias) * factor, perhaps with reshapes between the steps.
struct Projection {
  Constant weights;
  // With an element for each column.
  std::optional<Constant> bias;
  std::optional<Constant> factor;
  Value result = 0;
  std::vector<int> origins;
};

// The one row that makes up the constant, if it is seen as rows of so many columns.
std::optional<Constant> repeated_row(Constant constant, const Shape& shape, int64_t columns) {
  const Size rows = element_count(shape) / columns;
  const std::optional<View> view = constant.view.broadcast_to(shape).reshaped({rows, columns});
  if (!view || (rows > 1 && view->strides[0] != 0)) return std::nullopt;
  constant.view = {{columns}, {view->strides[1]}, view->offset};
  return constant;
}

// The one matrix that makes up a stack of them.
std::optional<Constant> repeated_matrix(Constant constant) {
  View& view = constant.view;
  while (view.shape.size() > 2) {
    if (view.shape[0] > 1 && view.strides[0] != 0) return std::nullopt;
    view.shape.erase(view.shape.begin());
    view.strides.erase(view.strides.begin());
  }
  return constant;
}

// In fp16, the guard would miss the underflow of such columns beside the others.
bool has_tiny_element(const Constant& factors) {
  const std::vector<float> all = factors.floats();
  return std::any_of(all.begin(), all.end(), [](float it) { return std::abs(it) < 0x1p-6F; });
}

// Takes in the node, which reads the projection so far, if it is a further step.
bool extend(Projection& projection, const Graph& graph, const Node& node, Value read) {
  const auto* map = node.as<op::Elementwise>();
  if (map == nullptr || projection.factor || node.shape != graph[read].shape) return false;
  const bool is_bias = map->fn == Fn::kAdd && !projection.bias;
  if (!is_bias && map->fn != Fn::kMul) return false;
  const std::optional<Constant>& other = graph[node.operands[node.operands[0] == read]].constant;
  std::optional<Constant>& row = is_bias ? projection.bias : projection.factor;
  if (other) row = repeated_row(*other, node.shape, projection.weights.view.shape[1]);
  if (!is_bias && row && has_tiny_element(*row)) row.reset();
  return row.has_value();
}

// The steps between may be those of a rotary embedding, a norm or a cache.
bool feeds_attention(const Graph& graph, const Users& users, Value value, int steps = 0) {
  constexpr int kMostSteps = 12;
  if (steps > kMostSteps || users[value].size() > 4) return false;
  return std::any_of(users[value].begin(), users[value].end(), [&](Value user) {
    if (user == Graph::kCaller || graph[user].as<op::MatMul>()) return false;
    return graph[user].as<op::Attention>() || feeds_attention(graph, users, user, steps + 1);
  });
}

std::optional<Projection> projection_from(const Graph& graph, const Users& users, Value product) {
  const std::optional<Constant>& stack = graph[graph[product].operands[1]].constant;
  const std::optional<Constant> weights = stack ? repeated_matrix(*stack) : std::nullopt;
  if (!weights || graph[graph[product].operands[0]].levels) return std::nullopt;
  Projection projection{*weights, std::nullopt, std::nullopt, product, graph[product].origins};
  for (Value last = product; users[last].size() == 1 && users[last][0] != Graph::kCaller;) {
    const Value user = users[last][0];
    const Node& node = graph[user];
    if (extend(projection, graph, node, last)) {
      projection.result = user;
      projection.origins.insert(projection.origins.end(), node.origins.begin(), node.origins.end());
    } else if (!node.as<op::Reshape>()) {
      break;
    }
    last = user;
  }
  // Any other epilogue would need a launch of its own.
  const std::vector<Value>& readers = users[projection.result];
  const bool is_stored = std::any_of(readers.begin(), readers.end(), [&](Value user) {
    return user == Graph::kCaller || !graph[user].as<op::Elementwise>();
  });
  if (!is_stored || !feeds_attention(graph, users, projection.result)) return std::nullopt;
  return projection;
}

// More than three would be the keys and values of many layers, which need not all be alive at once.
// Packed weights must stay so.
bool may_merge(const std::vector<Projection>& family) {
  if (family.size() != 2 && family.size() != 3) return false;
  std::vector<Constant> matrices;
  bool has_codes = false;
  for (const Projection& projection : family) {
    matrices.push_back(projection.weights);
    has_codes |= projection.weights.coding != nullptr;
  }
  return !has_codes || are_coded_alike(matrices);
}

// By the tensor that they read.
using Families = std::map<Value, std::vector<Projection>>;

// ONNX Runtime flattens the rows for a product with a bias, and not for one without.
Value rows_read_by(const Graph& graph, Value product) {
  const Value rows = graph[product].operands[0];
  if (!graph[rows].as<op::Reshape>()) return rows;
  const Node& source = graph[graph[rows].operands[0]];
  const bool is_alike = source.shape.size() >= 2 && !source.levels &&
                        stays_equal(source.shape.back(), graph[rows].shape.back());
  return is_alike ? graph[rows].operands[0] : rows;
}

class Merger : public Rebuilder {
 public:
  Merger(const Graph& graph, const Families& families) : Rebuilder(graph), families_(families) {
    for (const auto& [source, family] : families) {
      int64_t column = 0;
      for (const Projection& projection : family) {
        const int64_t columns = projection.weights.view.shape[1];
        parts_[&graph[projection.result]] = {source, column, columns};
        column += columns;
      }
    }
  }

 private:
  struct Part {
    Value source;
    int64_t first_column;
    int64_t columns;
  };

  Value rebuild(const Node& node, const op::Any& op) override {
    const auto part = parts_.find(&node);
    if (part == parts_.end()) return Rebuilder::rebuild(node, op);
    const auto [source, first_column, columns] = part->second;
    if (merged_.count(source) == 0) merged_[source] = merge(source);
    Shape sizes = old_[source].shape;
    Shape starts(sizes.size(), 0);
    sizes.back() = columns;
    starts.back() = first_column;
    return builder_.reshape(builder_.slice(merged_[source], starts, Shape(sizes.size(), 1), sizes),
                            node.shape);
  }

  Value merge(Value source) {
    const std::vector<Projection>& family = families_.at(source);
    std::vector<int> origins;
    std::vector<Value> matrices;
    for (const Projection& projection : family) {
      origins.insert(origins.end(), projection.origins.begin(), projection.origins.end());
      matrices.push_back(builder_.constant(projection.weights));
    }
    builder_.set_origins(std::move(origins));
    const Value product = builder_.matmul(rebuilt_[source], builder_.concat(matrices, 1));
    const Value biased = with_step(product, Fn::kAdd, family, &Projection::bias);
    return with_step(biased, Fn::kMul, family, &Projection::factor);
  }

  Value with_step(Value x, Fn fn, const std::vector<Projection>& family,
                  std::optional<Constant> Projection::* step) {
    std::vector<Value> rows;
    bool is_needed = false;
    for (const Projection& projection : family) {
      Constant neutral = Constant::of({}, std::vector{fn == Fn::kMul ? 1.0F : 0.0F});
      neutral.view = neutral.view.broadcast_to({projection.weights.view.shape[1]});
      rows.push_back(builder_.constant((projection.*step).value_or(neutral)));
      is_needed |= (projection.*step).has_value();
    }
    return is_needed ? builder_.apply(fn, {x, builder_.concat(rows, 0)}) : x;
  }

  const Families& families_;
  std::map<const Node*, Part> parts_;
  std::map<Value, Value> merged_;
};

}  // namespace

Graph merge_projections(Graph graph) {
  const Users users = graph.users();
  Families families;
  for (Value value = 0; value < graph.size(); ++value) {
    if (users[value].empty() || !graph[value].as<op::MatMul>()) continue;
    if (auto projection = projection_from(graph, users, value)) {
      families[rows_read_by(graph, value)].push_back(std::move(*projection));
    }
  }
  for (auto family = families.begin(); family != families.end();) {
    family = may_merge(family->second) ? std::next(family) : families.erase(family);
  }
  return families.empty() ? std::move(graph) : Merger(graph, families).run();
}

}  // namespace clpace
