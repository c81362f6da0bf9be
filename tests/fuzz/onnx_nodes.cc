// Made-up ONNX nodes, without the checks that ONNX Runtime would make first.
#include "ort/operators.h"
#include "ort/selection.h"
#include "ort/translate.h"
#include "recipes.h"
#include "targets.h"

namespace clpace::fuzz {
namespace {

constexpr const char* kIntegers =
    "align_corners allowzero antialias axis batch_dims block_size blocksize ceil_mode "
    "channels_last "
    "count_include_pad end exclude_outside exclusive fmod group hidden_size input_forget inverse k "
    "keepdims largest layout linear_before_reset noop_with_empty_axes num_groups offset_group "
    "onesided p periodic reverse select_last_index size start time_axis transA transB upper";
constexpr const char* kLists =
    "axes dilations ends kernel_shape output_padding output_shape pads perm split starts strides";
constexpr const char* kReals =
    "alpha beta clip cubic_coeff_a epsilon extrapolation_value max min value";
constexpr const char* kTexts =
    "auto_pad=SAME_UPPER|SAME_LOWER|VALID mode=linear|cubic|nearest|reflect|edge|wrap|CRD "
    "coordinate_transformation_mode=align_corners|half_pixel_symmetric|tf_crop_and_resize "
    "keep_aspect_ratio_policy=not_larger|not_smaller nearest_mode=floor|ceil "
    "direction=reverse|bidirectional padding_mode=border|reflection reduction=add|mul|max";

class ModelMaker {
 public:
  explicit ModelMaker(Dice& dice) : dice_(dice), operands_(dice) {}

  void add_node() {
    model.nodes.push_back(any_node());
    for (const ort::Tensor* output : model.nodes.back().outputs) {
      results_.push_back(&model.tensors.at(output->name));
    }
  }

  void finish() {
    for (ort::Tensor* result : results_) result->is_graph_output |= result->consumers.empty();
  }

  std::vector<ort::Argument> arguments_for(const ort::Subgraph& subgraph) {
    const std::vector<bool> planned = ort::find_planned_inputs(subgraph);
    std::vector<ort::Argument> arguments;
    for (const ort::Tensor* input : subgraph.inputs) {
      ort::Argument argument{input->shape ? *input->shape : operands_.next().shape};
      if (planned[arguments.size()]) {
        argument.value = operands_.contents(input->known_type(), argument.shape);
      }
      arguments.push_back(std::move(argument));
    }
    return arguments;
  }

  ort::Model model;

 private:
  int next_index() const { return static_cast<int>(model.nodes.size()); }

  ort::Node any_node() {
    const auto& table = ort::operators();
    return node_of(std::next(table.begin(), dice_.below(table.size()))->second);
  }

  ort::Node node_of(const ort::Operator& op) {
    ort::Node node{cat("node", next_index()), std::string(op.name),
                   dice_.pick({op.last_version, op.last_version, op.first_version})};
    const auto recipe = onnx_recipes().find(op.name);
    if (recipe != onnx_recipes().end() && !dice_.one_in(4)) {
      add_cooked_operands(node, recipe->second);
    } else {
      add_random_operands(node);
    }
    if (node.attributes.empty()) add_attributes(node);
    if (node.op == "If") add_branches(node);
    return node;
  }

  void add_random_operands(ort::Node& node) {
    for (int left = dice_.pick({1, 1, 2, 2, 2, 3, 3, 4, 5, 8, 9}); left > 0; --left) {
      add_input(node, next_input(node.inputs.empty()));
    }
    for (int left = dice_.one_in(8) ? dice_.pick({2, 3, 0}) : 1; left > 0; --left) {
      add_output(node, operands_.type());
    }
  }

  void add_cooked_operands(ort::Node& node, const Recipe& recipe) {
    Cook cook(dice_, operands_);
    for (const auto& made : cook.operands(recipe.inputs)) {
      add_input(node, made ? tensor_of(*made) : nullptr);
    }
    for (const auto& made : cook.operands(recipe.outputs)) {
      if (made) add_output(node, made->type);
    }
    if (recipe.attributes.empty()) return;
    for (const std::string& entry : split(recipe.attributes, ' ')) {
      const std::vector<std::string> parts = split(entry, '=');
      node.attributes[parts[0]].integers = cook.integers(parts[1]);
    }
  }

  void add_branches(ort::Node& node) {
    node.branches.resize(2);
    for (ort::Branch& branch : node.branches) {
      const ort::Node& inner = branch.nodes.emplace_back(
          dice_.one_in(2) ? any_node() : node_of(ort::operators().at("Abs")));
      branch.outputs = inner.outputs;
      node.inputs.insert(node.inputs.end(), inner.inputs.begin(), inner.inputs.end());
    }
  }

  void add_input(ort::Node& node, ort::Tensor* input) {
    if (input != nullptr) input->consumers.push_back(next_index());
    node.inputs.push_back(input);
  }

  void add_output(ort::Node& node, DType type) {
    ort::Tensor& output = new_tensor();
    output.type = type;
    output.producer = next_index();
    output.is_graph_output = dice_.one_in(2);
    node.outputs.push_back(&output);
  }

  ort::Tensor& new_tensor() {
    const std::string name = cat("tensor", model.tensors.size());
    return model.tensors[name] = {name};
  }

  ort::Tensor* next_input(bool is_first) {
    if (!results_.empty() && !dice_.one_in(is_first ? 8 : 1 + dice_.below(2))) {
      return results_[results_.size() - 1 - dice_.below(results_.size())];
    }
    if (!is_first && dice_.one_in(10)) return nullptr;
    return tensor_of(operands_.next());
  }

  ort::Tensor* tensor_of(const MadeUp& made) {
    ort::Tensor& tensor = new_tensor();
    tensor.type = made.type;
    tensor.constant = made.contents;
    if (made.contents || !dice_.one_in(8)) tensor.shape = made.shape;
    return &tensor;
  }

  void add_attributes(ort::Node& node) {
    static const auto integers = split(kIntegers, ' ');
    static const auto lists = split(kLists, ' ');
    static const auto reals = split(kReals, ' ');
    static const auto texts = split(kTexts, ' ');
    const auto rarity = dice_.pick<size_t>({12, 6, 3});
    for (const std::string& name : integers) {
      if (dice_.one_in(rarity)) node.attributes[name].integers = {operands_.integer()};
    }
    for (const std::string& name : lists) {
      if (dice_.one_in(name == "kernel_shape" ? 2 : 2 * rarity)) {
        node.attributes[name].integers = operands_.integers();
      }
    }
    for (const std::string& name : reals) {
      if (dice_.one_in(rarity)) node.attributes[name].reals = {operands_.real()};
    }
    for (const std::string& entry : texts) {
      if (!dice_.one_in(3)) continue;
      const std::vector<std::string> parts = split(entry, '=');
      const std::vector<std::string> values = split(parts[1], '|');
      node.attributes[parts[0]].text = values[dice_.below(values.size())];
    }
    if (node.op == "Upsample" && dice_.one_in(2))
      node.attributes["scales"].reals = operands_.reals();
    if (node.op == "ConstantOfShape") node.attributes["value"].tensor = operands_.next().contents;
    if (node.op == "Einsum") node.attributes["equation"].text = equation();
    if (dice_.one_in(32)) node.attributes[integers[dice_.below(integers.size())]] = {};
  }

  std::string equation() {
    std::string text = dice_.pick({"...", "...a,...a", "ab,bc", ""});
    while (dice_.one_in(2)) text += dice_.pick({"a", "b", "c", "...", ".", ",", "->", "0"});
    return text;
  }

  Dice& dice_;
  Operands operands_;
  std::vector<ort::Tensor*> results_;
};

void run(Dice& dice, Reached& reached) {
  ModelMaker maker(dice);
  for (int left = dice.pick({1, 1, 1, 2, 3, 4}); left > 0; --left) maker.add_node();
  maker.finish();
  const std::vector<int> members = ort::survey(maker.model, imaginary_gpu()).taken();
  if (members.empty()) return;
  const ort::Subgraph subgraph = ort::Subgraph::of(maker.model, members);
  std::vector<ort::Argument> arguments = maker.arguments_for(subgraph);
  plan_without_device(ort::translate(subgraph, arguments), dice);
  for (const ort::Node* node : subgraph.nodes) reached.insert(node->op);
  if (!dice.one_in(4)) return;

  std::vector<Shape> shapes;
  for (const ort::Argument& argument : arguments) {
    if (!argument.value) shapes.push_back(argument.shape);
  }
  const auto translate = [&](const std::vector<Shape>& others) {
    auto next = others.begin();
    for (ort::Argument& argument : arguments) {
      if (!argument.value) argument.shape = *next++;
    }
    return ort::translate(subgraph, arguments);
  };
  move_to_other_sizes(shapes, translate, dice);
}

Reached reachable() {
  Reached names;
  for (const auto& entry : ort::operators()) names.emplace(entry.first);
  return names;
}

}  // namespace

Fuzzer onnx_fuzzer() { return {"onnx", run, reachable}; }

}  // namespace clpace::fuzz
