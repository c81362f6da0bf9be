// Made-up TensorFlow Lite nodes, shown to the front end through the runtime's own interface.
#include <cstddef>
#include <deque>
#include <map>

#include "recipes.h"
#include "targets.h"
#include "tflite/bodies.h"
#include "tflite/operators.h"
#include "tflite/selection.h"
#include "tflite_formats.h"

namespace clpace::fuzz {
namespace {

namespace abi = tflite::abi;

// Enough for any operator's attributes.
constexpr size_t kWords = 9;

// In the order of DType.
constexpr std::array kTypes = {abi::Type::kFloat32, abi::Type::kFloat16, abi::Type::kInt8,
                               abi::Type::kUInt8,   abi::Type::kInt32,   abi::Type::kInt64,
                               abi::Type::kBool,    abi::Type::kInt16,   abi::Type::kUInt16};

// The runtime gives only 0 or 1 in a bool. These are the words of the attributes that have them.
std::vector<size_t> words_of_flags(const std::string& op) {
  if (op == "FULLY_CONNECTED") return {2};
  if (op == "FAKE_QUANT" || contains(op, "SEQUENCE_LSTM")) return {3};
  if (op == "STRIDED_SLICE") return {5};
  if (contains(op, "SEQUENCE_RNN")) return {0, 2};
  for (const char* part : {"MATMUL", "REDUCE", "MEAN", "SUM", "GELU", "RESIZE"}) {
    if (contains(op, part)) return {0};
  }
  return {};
}

int code_of(const std::string& op) {
  static const std::map<std::string, int> codes = [] {
    std::map<std::string, int> all;
    for (int code = 0; code < 256; ++code) all[tflite::builtin_name(code)] = code;
    return all;
  }();
  return codes.count(op) > 0 ? codes.at(op) : tflite::kCustomCode;
}

struct ModelFile : abi::ModelFile {
  static const std::string& bytes_of(const abi::ModelFile* file) {
    return static_cast<const ModelFile*>(file)->bytes;
  }
  static constexpr Methods kMethods = {
      {},
      [](const abi::ModelFile* file) -> const void* { return bytes_of(file).data(); },
      [](const abi::ModelFile* file) { return bytes_of(file).size(); }};

  std::string bytes;
};

class Subgraph;

// What the subgraphs of a model share.
struct Runtime {
  Dice& dice;
  Operands operands{dice};
  ModelFile file{{&ModelFile::kMethods}};
  std::vector<std::unique_ptr<Subgraph>> subgraphs;

  Subgraph& add_subgraph();
};

class Subgraph {
 public:
  explicit Subgraph(Runtime& runtime) : runtime_(runtime) {}

  void add_any_node() {
    const auto& table = tflite::operators();
    add_node(std::next(table.begin(), dice_.below(table.size()))->first);
  }

  Edges edges() const {
    const abi::IntArray* outputs = nodes_.back().outputs;
    return {inputs_, {outputs->begin(), outputs->end()}};
  }

  abi::Context& context() {
    context_.tensor_count = tensors_.size();
    context_.tensors = tensors_.data();
    context_.implementation = this;
    context_.get_execution_plan = [](abi::Context* context, abi::IntArray** plan) {
      *plan = of(context).array(identity_order(of(context).nodes_.size()));
      return abi::Status::kOk;
    };
    context_.get_node = [](abi::Context* context, int index, abi::Node** node,
                           abi::Registration** registration) {
      *node = &of(context).nodes_[index];
      *registration = &of(context).registrations_[index];
      return abi::Status::kOk;
    };
    context_.preview_partitions = [](abi::Context* context, const abi::IntArray* nodes,
                                     abi::DelegateParams** partitions, int* count) {
      *partitions = of(context).partition_of({nodes->begin(), nodes->end()});
      *count = 1;
      return abi::Status::kOk;
    };
    context_.acquire_subgraph = [](abi::Context* context, int index, abi::Context** acquired) {
      const auto& all = of(context).runtime_.subgraphs;
      if (static_cast<size_t>(index) >= all.size()) return abi::Status::kError;
      *acquired = &all[index]->context();
      return abi::Status::kOk;
    };
    context_.release_subgraph = [](abi::Context*, int) { return abi::Status::kOk; };
    return context_;
  }

 private:
  static Subgraph& of(abi::Context* context) {
    return *static_cast<Subgraph*>(context->implementation);
  }

  abi::DelegateParams* partition_of(const std::vector<int>& members) {
    const abi::IntArray* outputs = nodes_[members.back()].outputs;
    return &(partition_ = {nullptr, array(members), array({}), outputs});
  }

  abi::IntArray* array(const std::vector<int>& items) {
    return arrays_.emplace_back(tflite::make_int_array(items)).get();
  }

  abi::IntArray* small_numbers(size_t count) {
    std::vector<int> items(count);
    for (int& item : items) item = static_cast<int>(operands_.integer());
    return array(items);
  }

  void add_node(std::string_view op) {
    const auto recipe = tflite_recipes().find(op);
    const bool has_recipe = recipe != tflite_recipes().end() && !dice_.one_in(8);
    nodes_.push_back(has_recipe ? cooked_node(op, recipe->second) : random_node(std::string(op)));
    results_.insert(results_.end(), nodes_.back().outputs->begin(), nodes_.back().outputs->end());
    abi::Registration& registration = registrations_.emplace_back();
    registration.builtin_code = code_of(std::string(op));
    registration.custom_name =
        op.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
    registration.version = 1;
  }

  abi::Node random_node(const std::string& op) {
    std::vector<int> inputs(dice_.pick({1, 1, 2, 2, 2, 3, 3, 4}));
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = next_input(i == 0);
    std::vector<int> outputs(dice_.one_in(8) ? dice_.pick({2, 3, 0}) : 1);
    for (int& output : outputs) {
      output = add_tensor(
          {dice_.one_in(8) ? dice_.pick({DType::kBool, DType::kI32}) : operands_.type()});
    }
    abi::Node node{array(inputs), array(outputs)};
    node.builtin_data = node.custom_data = dice_.one_in(64) ? nullptr : random_words(op).data();
    node.custom_data_size = dice_.one_in(16) ? 8 : 12;
    return node;
  }

  std::vector<int>& random_words(const std::string& op) {
    std::vector<int>& words = words_.emplace_back(kWords);
    const bool has_reals = dice_.one_in(8);
    for (int& word : words) {
      word = static_cast<int>(has_reals && dice_.one_in(2) ? bits_of(operands_.real())
                                                           : operands_.integer());
    }
    mend_flags(op, words);
    return words;
  }

  void mend_flags(const std::string& op, std::vector<int>& words) {
    for (const size_t word : words_of_flags(op)) words[word] = dice_.pick({0, 1, 0x100, 0x101});
  }

  abi::Node cooked_node(std::string_view op, const Recipe& recipe) {
    Cook cook(dice_, operands_);
    const std::vector<std::optional<MadeUp>> given = cook.operands(recipe.inputs);
    std::vector<int> inputs;
    inputs.reserve(given.size());
    for (const auto& made : given) inputs.push_back(made ? add_tensor(*made) : abi::kAbsentTensor);
    std::vector<int> outputs;
    for (const auto& made : cook.operands(recipe.outputs)) {
      if (!made) continue;
      outputs.push_back(add_tensor({made->type, {}, std::nullopt, made->is_complex}));
    }
    abi::Node node{array(inputs), array(outputs)};
    if (code_of(std::string(op)) == tflite::kCustomCode) {
      std::string& map = maps_.emplace_back(flexbuffer_of(recipe.attributes, cook));
      if (dice_.one_in(2)) map = damaged(map, dice_);
      node.custom_data = map.data();
      node.custom_data_size = static_cast<int>(map.size());
      return node;
    }
    const std::vector<int64_t> listed = cook.integers(recipe.attributes);
    std::vector<int>& words = words_.emplace_back(listed.begin(), listed.end());
    words.resize(kWords);
    mend_flags(std::string(op), words);
    if (op == "IF") {
      words[0] = add_body(given.back());
      words[1] = add_body(given.back());
    } else if (op == "STABLEHLO_COMPOSITE") {
      words[offsetof(tflite::params::Composite, subgraph) / sizeof(int)] = add_body(given.back());
    }
    node.builtin_data = words.data();
    return node;
  }

  // Returns the number of the new subgraph, or now and then of another.
  int add_body(const std::optional<MadeUp>& operand) {
    const int number = static_cast<int>(runtime_.subgraphs.size());
    if (!operand || dice_.one_in(8)) return static_cast<int>(dice_.below(number + 2)) - 1;
    Subgraph& body = runtime_.add_subgraph();
    body.results_ = body.inputs_ = {body.add_tensor({operand->type, operand->shape})};
    // Only a constant leads to the model file.
    if (dice_.one_in(2)) body.add_tensor({DType::kF32, {}, operands_.contents(DType::kF32, {})});
    if (dice_.one_in(3)) body.add_any_node();
    body.add_node(dice_.pick({"ABS", "ABS", "ADD", "STABLEHLO_COMPOSITE"}));
    return number;
  }

  int next_input(bool is_first) {
    if (!results_.empty() && !dice_.one_in(is_first ? 8 : 1 + dice_.below(2))) {
      return results_[results_.size() - 1 - dice_.below(results_.size())];
    }
    return dice_.one_in(32) ? abi::kAbsentTensor : add_tensor(operands_.next());
  }

  int add_tensor(const MadeUp& made) {
    // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): 0 is any other allocation
    abi::Tensor tensor{kTypes[static_cast<size_t>(made.type)]};
    if (made.is_complex) tensor.type = abi::Type::kComplex64;
    if (dice_.one_in(64))
      tensor.type = static_cast<abi::Type>(dice_.pick({18, 18, 20, 21, 8, 5, 99, -1}));
    tensor.is_variable = made.is_variable;
    tensor.dims = array({made.shape.begin(), made.shape.end()});
    if (dice_.one_in(32)) tensor.dims_signature = array(std::vector<int>(made.shape.size(), -1));
    if (made.contents) {
      std::vector<std::byte>& bytes = buffers_.emplace_back(made.contents->bytes());
      if (dice_.one_in(32)) bytes = {bytes.begin(), bytes.begin() + (bytes.size() + 1) / 2};
      tensor.allocation_type = abi::Allocation::kReadOnly;
      tensor.allocation = &runtime_.file;
      tensor.data = bytes.data();
      tensor.bytes = bytes.size();
      if (dice_.one_in(24)) tensor.sparsity = sparsity(made.shape);
    }
    if ((is_narrow_integer(made.type) || made.type == DType::kBool) && !dice_.one_in(8)) {
      tensor.quantization = dice_.one_in(8) ? blocks(made.shape.size()) : quantization();
    }
    tensors_.push_back(tensor);
    return static_cast<int>(tensors_.size()) - 1;
  }

  abi::Quantization blocks(size_t rank) {
    using Kind = abi::Quantization::Kind;
    const Shape grid = dice_.one_in(4) ? operands_.next().shape : Shape(rank, 1);
    const int scales = add_tensor({DType::kF16, grid, operands_.contents(DType::kF16, grid)});
    const auto any = [&] { return static_cast<int32_t>(operands_.integer()); };
    abi::Quantization made{dice_.pick({Kind::kBlocks, Kind::kBlocksOfRows})};
    made.blockwise = &blocks_.emplace_back(abi::BlockwiseQuantization{
        dice_.one_in(8) ? any() : scales, dice_.pick({-1, scales, any()}), any(), 0,
        small_numbers(dice_.one_in(8) ? 2 : rank)});
    return made;
  }

  abi::Quantization quantization() {
    const bool usual = !dice_.one_in(4);
    std::vector<int> scales(usual ? 1 : dice_.below(5));
    for (int& scale : scales) scale = static_cast<int>(bits_of(usual ? 0.5F : operands_.real()));
    const abi::IntArray* zero_points =
        usual ? array({0}) : small_numbers(dice_.one_in(4) ? dice_.below(5) : scales.size());
    affines_.push_back({reinterpret_cast<const abi::Array<float>*>(array(scales)), zero_points,
                        static_cast<int32_t>(operands_.integer())});
    return {abi::Quantization::Kind::kAffine, {&affines_.back()}};
  }

  const abi::Sparsity* sparsity(const Shape& shape) {
    std::vector<abi::SparseLevel>& levels = levels_.emplace_back(shape.size() + dice_.below(3));
    for (size_t i = 0; i < levels.size(); ++i) {
      const int64_t size =
          i < shape.size() && !dice_.one_in(4) ? shape[i].value() : operands_.integer();
      levels[i] = {static_cast<abi::SparseLevel::Format>(dice_.one_in(3)), static_cast<int>(size),
                   small_numbers(dice_.below(6)), small_numbers(dice_.below(6))};
    }
    const abi::IntArray* order =
        dice_.one_in(3) ? small_numbers(levels.size()) : array(identity_order(levels.size()));
    return &sparsities_.emplace_back(abi::Sparsity{order, small_numbers(dice_.below(3)),
                                                   levels.data(), static_cast<int>(levels.size())});
  }

  Runtime& runtime_;
  Dice& dice_ = runtime_.dice;
  Operands& operands_ = runtime_.operands;
  abi::Context context_{};
  abi::DelegateParams partition_{};
  std::vector<int> inputs_;
  std::vector<int> results_;
  std::vector<abi::Tensor> tensors_;
  std::deque<abi::Node> nodes_;
  std::deque<abi::Registration> registrations_;
  std::deque<tflite::OwnedIntArray> arrays_;
  std::deque<std::vector<int>> words_;
  std::deque<std::string> maps_;
  std::deque<std::vector<std::byte>> buffers_;
  std::deque<abi::AffineQuantization> affines_;
  std::deque<abi::BlockwiseQuantization> blocks_;
  std::deque<std::vector<abi::SparseLevel>> levels_;
  std::deque<abi::Sparsity> sparsities_;
};

Subgraph& Runtime::add_subgraph() {
  return *subgraphs.emplace_back(std::make_unique<Subgraph>(*this));
}

void run(Dice& dice, Reached& reached) {
  Runtime runtime{dice};
  Subgraph& main = runtime.add_subgraph();
  for (int left = dice.pick({1, 1, 1, 2, 3, 4}); left > 0; --left) main.add_any_node();
  std::vector<Edges> edges;
  edges.reserve(runtime.subgraphs.size());
  for (const auto& subgraph : runtime.subgraphs) edges.push_back(subgraph->edges());
  runtime.file.bytes = model_file_of(edges);
  if (dice.one_in(2)) runtime.file.bytes = damaged(runtime.file.bytes, dice);

  tflite::Model model(main.context());
  tflite::read_bodies(main.context(), model);
  const tflite::Survey survey = tflite::survey(model);
  const std::vector<int> taken = survey.placement.taken();
  for (const tflite::Subset& subset : model.subsets(taken)) {
    plan_without_device(tflite::Translator(model, survey.forecast).translate(subset).graph, dice);
  }
  for (const int position : taken) reached.insert(model.nodes[position].op);
}

Reached reachable() {
  Reached names;
  for (const auto& entry : tflite::operators()) names.emplace(entry.first);
  // These are taken only after a look at the other subgraphs.
  for (const auto& op : tflite::state_operators()) names.erase(std::string(op.name));
  return names;
}

}  // namespace

Fuzzer tflite_fuzzer() { return {"tflite", run, reachable}; }

}  // namespace clpace::fuzz
