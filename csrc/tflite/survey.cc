#include "tflite/survey.h"

#include <algorithm>

#include "graph/limits.h"
#include "tflite/tensors.h"

namespace clpace::tflite {
namespace {

// A model with an open height, width or length is saved with 1 there, which its own nodes often
// reject. This one survives the usual halvings.
constexpr int64_t kTypicalSize = 256;

// A partition computes the folded nodes that it reads by recursion, on the caller's stack.
constexpr int kMaxFoldDepth = 128;

// A result can also be known by an accident of today's shapes, by being empty. That is not folded.
bool folds(Translator& translator, const Operation& node) {
  const Model& model = translator.model();
  const auto is_fixed = [&](int input) {
    return input == abi::kAbsentTensor || is_constant(model.tensor(input)) ||
           model.is_folded(input);
  };
  const auto is_known = [&](int output) {
    return translator.builder().known(translator.computed(output)).has_value();
  };
  const bool reads_only_shapes = node.op == "SHAPE" || node.op == "RANK";
  return (reads_only_shapes || std::all_of(node.inputs.begin(), node.inputs.end(), is_fixed)) &&
         std::all_of(node.outputs.begin(), node.outputs.end(), is_known);
}

Survey try_nodes(Model& model, std::optional<int64_t> open_size) {
  Survey result{{}, {open_size}};
  Translator translator(model, result.forecast);
  std::map<int, int> fold_depths;
  for (Operation& node : model.nodes) {
    node.is_folded = false;
    try {
      translator.add(node);
      int depth = 0;
      for (const int input : node.inputs) depth = std::max(depth, fold_depths[input]);
      node.is_folded = depth < kMaxFoldDepth && folds(translator, node);
      for (const int output : node.outputs) fold_depths[output] = node.is_folded ? depth + 1 : 0;
      result.reasons.emplace_back();
    } catch (const Unsupported& reason) {
      result.reasons.emplace_back(reason.what());
    }
  }
  result.forecast.shapes = translator.inferred();
  return result;
}

bool has_open_input(const Model& model) {
  for (const Operation& node : model.nodes) {
    for (const int input : node.inputs) {
      if (input == abi::kAbsentTensor || model.producer(input) != nullptr) continue;
      if (has_open_size(model.tensor(input))) return true;
    }
  }
  return false;
}

int64_t supported_count(const Survey& survey) {
  return std::count(survey.reasons.begin(), survey.reasons.end(), "");
}

}  // namespace

Survey survey(Model& model) {
  try {
    require_node_count(model.nodes.size());
  } catch (const Unsupported& reason) {
    return {std::vector<std::string>(model.nodes.size(), reason.what())};
  }
  if (has_open_input(model)) {
    const int64_t as_saved = supported_count(try_nodes(model, std::nullopt));
    Survey typical = try_nodes(model, kTypicalSize);
    if (supported_count(typical) >= as_saved) return typical;
  }
  return try_nodes(model, std::nullopt);
}

}  // namespace clpace::tflite
