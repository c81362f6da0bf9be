#include <cfloat>

#include "passes/passes.h"

namespace clpace {
namespace {

// The window of a node that can read `value` beyond its input's edges, now set up to do so.
op::Window* window_padded_with(Node& node, float value) {
  if (auto* conv = node.as<op::Conv>()) {
    const bool spread = conv->spread[0] > 1 || conv->spread[1] > 1;
    if (spread || conv->depth || (is_padded(conv->window) && conv->pad_value != value))
      return nullptr;
    conv->pad_value = value;
    return &conv->window;
  }
  auto* pool = node.as<op::Pool>();
  const bool never_wins =
      pool != nullptr && pool->kind == op::Pool::Kind::kMax && value <= -FLT_MAX;
  return never_wins ? &pool->window : nullptr;
}

}  // namespace

void fold_padding(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (!node.as<op::Conv>() && !node.as<op::Pool>()) continue;
    const Node& padded = graph[node.operands[0]];
    const auto* pad = padded.as<op::Pad>();
    if (pad == nullptr) continue;
    const Shape& inner = graph[padded.operands[0]].shape;
    if (inner[0] != padded.shape[0] || inner[3] != padded.shape[3]) continue;
    op::Window* window = window_padded_with(node, pad->value);
    if (window == nullptr) continue;
    for (size_t axis = 1; axis <= 2; ++axis) {
      (*window)[axis - 1].pad_before += pad->before[axis];
      (*window)[axis - 1].pad_after += padded.shape[axis] - inner[axis] - pad->before[axis];
    }
    node.origins.insert(node.origins.end(), padded.origins.begin(), padded.origins.end());
    node.operands[0] = padded.operands[0];
  }
}

}  // namespace clpace
