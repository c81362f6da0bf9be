#include "graph/fingerprint.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "graph/describe.h"

namespace clpace {
namespace {

// Integers are left out, since they mostly follow from the sizes.
std::string sample_of(Constant constant) {
  constexpr int64_t kMostElements = 64;
  if (!is_float(constant.type) || element_count(constant.view.shape) == 0) return "";
  int64_t room = kMostElements;
  for (Size& size : constant.view.shape) {
    size = std::min<int64_t>(size, room);
    room /= size;
  }
  const std::vector<std::byte> bytes = constant.bytes();
  return digest(bytes.data(), bytes.size());
}

// `details` gives what tells a node from others with the same operands.
template <typename Details>
std::vector<std::string> digests_of(const Graph& graph, const Details& details) {
  const PresentSizes present;
  std::vector<std::string> all(graph.size());
  for (size_t i = 0; i < graph.inputs.size(); ++i) all[graph.inputs[i]] = cat("input ", i);
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    std::string text = cat(all[value], name_of(node.type), details(node));
    for (const Value operand : node.operands) text += all[operand];
    all[value] = digest(text);
  }
  return all;
}

}  // namespace

std::vector<std::string> fingerprints_of(const Graph& graph) {
  return digests_of(graph, [](const Node& node) {
    if (node.op) return name_of(*node.op) + attributes_of(*node.op);
    return node.constant ? sample_of(*node.constant) : "";
  });
}

std::vector<std::string> open_fingerprints_of(const Graph& graph) {
  return digests_of(graph, [&](const Node& node) {
    std::string text = "open " + (node.op ? name_of(*node.op) : "");
    if (!node.as<op::Conv>() && !node.as<op::MatMul>()) return text;
    const std::optional<Constant>& weights = graph[node.operands[1]].constant;
    return weights ? text + sample_of(*weights) : text;
  });
}

std::string fingerprint_of(const Graph& graph) {
  return digest(join(permute(fingerprints_of(graph), graph.outputs), ""));
}

}  // namespace clpace
