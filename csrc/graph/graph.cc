#include "graph/graph.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace clpace {

Size op::Gather::position_of(Size index, Size length) const {
  const Size position = index < 0 && negative == Negative::kFromEnd ? index + length : index;
  require(position >= 0 && position < length, "index ", index, " is out of range");
  return position;
}

std::vector<std::vector<Value>> Graph::users() const {
  std::vector<std::vector<Value>> all(nodes.size());
  for (const Value output : outputs) all[output].push_back(kCaller);
  for (Value user = size(); user-- > 0;) {
    if (all[user].empty()) continue;
    for (const Value operand : nodes[user].operands) all[operand].push_back(user);
  }
  return all;
}

std::optional<View> reindexed(const Node& node, const View& operand) {
  if (node.as<op::Reshape>()) return operand.reshaped(node.shape);
  if (node.as<op::Broadcast>()) return operand.broadcast_to(node.shape);
  if (const auto* transpose = node.as<op::Transpose>()) return operand.transposed(transpose->order);
  if (const auto* slice = node.as<op::Slice>()) {
    return operand.sliced(slice->starts, slice->steps, node.shape);
  }
  if (const auto* frames = node.as<op::Frames>()) {
    View view{node.shape, operand.strides, operand.offset};
    view.strides.insert(view.strides.begin() + frames->axis,
                        frames->step * operand.strides[frames->axis]);
    return view;
  }
  return std::nullopt;
}

bool is_reindexing(const Node& node) {
  return node.as<op::Reshape>() || node.as<op::Broadcast>() || node.as<op::Transpose>() ||
         node.as<op::Slice>() || node.as<op::Frames>();
}

Size operation_count(const Graph& graph, const Node& node) {
  if (node.operands.empty() || is_reindexing(node) || node.as<op::Concat>()) return 0;
  const Size results = element_count(node.shape);
  const Shape& operand = graph[node.operands[0]].shape;
  if (const auto* conv = node.as<op::Conv>()) {
    const Shape& filter = graph[node.operands[1]].shape;
    const Size taps =
        filter[3] + (filter[3] - conv->pointwise_channels) * (filter[0] * filter[1] - 1);
    const int64_t spread =
        conv->spread[0] * conv->spread[1] * conv->depth.value_or(op::Depth()).spread;
    return 2 * (results / filter[3]) * taps * filter[2] / spread;
  }
  if (node.as<op::MatMul>()) return 2 * results * operand.back();
  if (node.as<op::Attention>()) {
    const Size scores = results / node.shape[3] * graph[node.operands[1]].shape[2];
    return 2 * scores * (operand[3] + node.shape[3]);
  }
  if (const auto* loop = node.as<op::Recurrence>()) {
    Size each_step = 0;
    for (const Node& inner : loop->step->nodes) each_step += operation_count(*loop->step, inner);
    return each_step * node.shape[0];
  }
  if (const auto* pool = node.as<op::Pool>()) {
    return results * pool->window[0].size * pool->window[1].size;
  }
  if (const auto* warp = node.as<op::Warp>()) {
    return 2 * results * std::llround(std::pow(warp->taps(), operand.size() - 2));
  }
  if (const auto* merge = node.as<op::Merge>()) {
    const double searches = std::log2(1.0 * merge->group / merge->run);
    return results * std::llround(searches * merge->group / merge->kept);
  }
  return node.as<op::Reduce>() ? element_count(operand) : results;
}

}  // namespace clpace
