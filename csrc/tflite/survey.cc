// Which nodes can be translated, and which of those fold.
#include <algorithm>

#include "tflite/operators.h"
#include "tflite/selection.h"
#include "tflite/tensors.h"

namespace clpace::tflite {
namespace {

// A partition computes the folded nodes that it reads by recursion, on the caller's stack.
constexpr int kMaxFoldDepth = 128;

// A result can also be known by an accident of today's shapes, by being empty. That is not folded.
bool folds(Translator& translator, const Operation& node) {
  if (!find_operator(node).has_results) return false;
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

Survey try_nodes(Model& model, const Forecast& forecast) {
  std::vector<ModelNode> nodes;
  for (Operation& node : model.nodes) {
    node.is_folded = false;
    nodes.push_back({model.name_of(node), node.op});
  }
  Translator translator(model, forecast);
  std::map<int, int> fold_depths;
  frontend::Placement placement(std::move(nodes), model.is_nested, [&](int position) {
    Operation& node = model.nodes[position];
    translator.add(node);
    int depth = 0;
    for (const int input : node.inputs) depth = std::max(depth, fold_depths[input]);
    node.is_folded = depth < kMaxFoldDepth && folds(translator, node);
    for (const int output : node.outputs) fold_depths[output] = node.is_folded ? depth + 1 : 0;
  });
  return {std::move(placement), {forecast.open_size, translator.inferred(), forecast.is_unbatched}};
}

bool has_open_input(const Model& model, bool is_unbatched) {
  for (const Operation& node : model.nodes) {
    for (const int input : node.inputs) {
      if (input == abi::kAbsentTensor || model.producer(input) != nullptr) continue;
      if (has_open_size(model.tensor(input), is_unbatched)) return true;
    }
  }
  return false;
}

size_t count_known_operators(const Model& model) {
  return std::count_if(model.nodes.begin(), model.nodes.end(),
                       [](const Operation& node) { return operators().count(node.op) > 0; });
}

// An open height, width or length is saved as 1, which the model's own nodes often reject. Of the
// forecasts that take the most nodes, the first in this list is used.
std::vector<Forecast> forecasts_for(const Model& model) {
  std::vector<Forecast> forecasts;
  const auto add_sizes = [&](bool is_unbatched) {
    if (!has_open_input(model, is_unbatched)) return;
    for (const int64_t size : frontend::kTypicalSizes)
      forecasts.push_back({size, {}, is_unbatched});
  };
  add_sizes(/*is_unbatched=*/false);
  forecasts.emplace_back();
  add_sizes(/*is_unbatched=*/true);
  return forecasts;
}

Survey try_sizes(Model& model) {
  const std::vector<Forecast> forecasts = forecasts_for(model);
  std::vector<size_t> counts;
  for (const Forecast& forecast : forecasts) {
    Survey trial = try_nodes(model, forecast);
    counts.push_back(trial.placement.taken().size());
    if (forecasts.size() == 1 || counts.back() == count_known_operators(model)) return trial;
  }
  // Once more, since each trial marks the folded nodes.
  return try_nodes(model,
                   forecasts[std::max_element(counts.begin(), counts.end()) - counts.begin()]);
}

}  // namespace

Survey survey(Model& model) {
  Survey found = try_sizes(model);
  if (!model.resources.refusal.empty() || found.placement.taken().size() == model.nodes.size()) {
    return found;
  }
  // The runtime gives what remains to its default delegate. A resize may then make it destroy all
  // delegates' kernels, and the state would go with ours.
  model.resources.refusal = "resource variables are taken only with the whole model";
  return try_sizes(model);
}

}  // namespace clpace::tflite
