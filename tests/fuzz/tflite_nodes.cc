// Made-up TensorFlow Lite nodes, shown to the front end through the runtime's own interface.
#include <cstring>
#include <deque>
#include <map>

#include "operands.h"
#include "targets.h"
#include "tflite/operators.h"
#include "tflite/selection.h"

namespace clpace::fuzz {
namespace {

namespace abi = tflite::abi;

// In the order of DType.
constexpr std::array kTypes = {abi::Type::kFloat32, abi::Type::kFloat16, abi::Type::kInt8,
                               abi::Type::kUInt8,   abi::Type::kInt32,   abi::Type::kInt64,
                               abi::Type::kBool};

// The runtime gives only 0 or 1 in a bool. This is the word of the attributes that has them.
std::optional<size_t> word_of_flags(const std::string& op) {
  if (op == "FULLY_CONNECTED") return 2;
  if (op == "FAKE_QUANT") return 3;
  if (op == "STRIDED_SLICE") return 5;
  for (const char* part : {"MATMUL", "REDUCE", "MEAN", "SUM", "GELU", "RESIZE"}) {
    if (contains(op, part)) return 0;
  }
  return std::nullopt;
}

// The inputs of a recurrent operator: a [s]equence or a [r]ow, [m]atrices, [v]ectors, variables for
// s[t]ate, and inputs that are left out. All sizes are equal.
std::string_view recurrent_inputs(std::string_view op) {
  static const std::map<std::string_view, std::string_view> table = {
      {"BIDIRECTIONAL_SEQUENCE_LSTM", "smmmmmmmm---vvvv--mmmmmmmmvvvvvvvmvtttt---------"},
      {"BIDIRECTIONAL_SEQUENCE_RNN", "smmvtmmvtsmm"},
      {"LSTM", "rmmmmmmmmvvvvvvvmvttvvvv"},
      {"RNN", "rmmvt"},
      {"SVDF", "rmmvt"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", "s-mmm-mmm----vvv--tt"},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", "smmvt"}};
  return table.count(op) > 0 ? table.at(op) : "";
}

int code_of(const std::string& op) {
  static const std::map<std::string, int> codes = [] {
    std::map<std::string, int> all;
    for (int code = 0; code < 256; ++code) all[tflite::builtin_name(code)] = code;
    return all;
  }();
  return codes.count(op) > 0 ? codes.at(op) : tflite::kCustomCode;
}

class Runtime {
 public:
  explicit Runtime(Dice& dice) : dice_(dice), operands_(dice) {}

  void add_node() {
    const auto& table = tflite::operators();
    const std::string_view op = std::next(table.begin(), dice_.below(table.size()))->first;
    const std::vector<int> inputs = inputs_for(op);
    std::vector<int> outputs(dice_.one_in(8) ? dice_.pick({2, 3, 0}) : 1);
    for (int& output : outputs) {
      const DType type =
          dice_.one_in(8) ? dice_.pick({DType::kBool, DType::kI32}) : operands_.type();
      results_.push_back(output = add_tensor({type}));
    }
    const int* words = attributes(std::string(op));
    abi::Node& node = nodes_.emplace_back(abi::Node{array(inputs), array(outputs)});
    node.builtin_data = node.custom_data = words;
    node.custom_data_size = dice_.one_in(16) ? 8 : 12;
    abi::Registration& registration = registrations_.emplace_back();
    registration.builtin_code = code_of(std::string(op));
    registration.custom_name =
        op.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal
    registration.version = 1;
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
    return context_;
  }

 private:
  static Runtime& of(abi::Context* context) {
    return *static_cast<Runtime*>(context->implementation);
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

  static int bits_of(float value) {
    int bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
  }

  const int* attributes(const std::string& op) {
    std::vector<int> words(9);
    const bool has_reals = dice_.one_in(8);
    for (int& word : words) {
      word = has_reals && dice_.one_in(2) ? bits_of(operands_.real())
                                          : static_cast<int>(operands_.integer());
    }
    if (!recurrent_inputs(op).empty()) {
      for (int& word : words) word = dice_.pick({0, 1});
    }
    if (const auto flags = word_of_flags(op)) words[*flags] = dice_.pick({0, 1, 0x100, 0x101});
    return dice_.one_in(64) ? nullptr : array(words)->begin();
  }

  std::vector<int> inputs_for(std::string_view op) {
    const std::string_view kinds = recurrent_inputs(op);
    std::vector<int> inputs(kinds.empty() ? dice_.pick({1, 1, 2, 2, 2, 3, 3, 4}) : kinds.size());
    const int64_t size = kinds.empty() ? 0 : dice_.pick({1, 1, 2, 5, 0});
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool strays = kinds.empty() || dice_.one_in(2 * kinds.size());
      inputs[i] = strays ? next_input(i == 0) : recurrent_input(kinds[i], size);
    }
    return inputs;
  }

  int recurrent_input(char kind, int64_t size) {
    if (kind == '-') return abi::kAbsentTensor;
    const int tensor = add_tensor({DType::kF32, Shape(kind == 's'   ? 3
                                                      : kind == 'v' ? 1
                                                                    : 2,
                                                      size)});
    tensors_[tensor].is_variable = kind == 't';
    return tensor;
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
    if (dice_.one_in(64)) tensor.type = static_cast<abi::Type>(dice_.pick({18, 18, 5, 99, -1}));
    tensor.dims = array({made.shape.begin(), made.shape.end()});
    if (dice_.one_in(32)) tensor.dims_signature = array(std::vector<int>(made.shape.size(), -1));
    if (made.contents) {
      std::vector<std::byte>& bytes = buffers_.emplace_back(made.contents->bytes());
      if (dice_.one_in(32)) bytes = {bytes.begin(), bytes.begin() + (bytes.size() + 1) / 2};
      tensor.allocation_type = abi::Allocation::kReadOnly;
      tensor.data = bytes.data();
      tensor.bytes = bytes.size();
      if (dice_.one_in(24)) tensor.sparsity = sparsity(made.shape);
    }
    if (size_of(made.type) == 1 && !dice_.one_in(8)) tensor.quantization = quantization();
    tensors_.push_back(tensor);
    return static_cast<int>(tensors_.size()) - 1;
  }

  abi::Quantization quantization() {
    const bool usual = !dice_.one_in(4);
    std::vector<int> scales(usual ? 1 : dice_.below(5));
    for (int& scale : scales) scale = bits_of(usual ? 0.5F : operands_.real());
    const abi::IntArray* zero_points =
        usual ? array({0}) : small_numbers(dice_.one_in(4) ? dice_.below(5) : scales.size());
    affines_.push_back({reinterpret_cast<const abi::Array<float>*>(array(scales)), zero_points,
                        static_cast<int32_t>(operands_.integer())});
    return {abi::Quantization::Kind::kAffine, &affines_.back()};
  }

  const abi::Sparsity* sparsity(const Shape& shape) {
    std::vector<abi::SparseLevel>& levels = levels_.emplace_back(shape.size() + dice_.below(3));
    for (size_t i = 0; i < levels.size(); ++i) {
      const int64_t size = i < shape.size() && !dice_.one_in(4) ? shape[i] : operands_.integer();
      levels[i] = {static_cast<abi::SparseLevel::Format>(dice_.one_in(3)), static_cast<int>(size),
                   small_numbers(dice_.below(6)), small_numbers(dice_.below(6))};
    }
    const abi::IntArray* order =
        dice_.one_in(3) ? small_numbers(levels.size()) : array(identity_order(levels.size()));
    return &sparsities_.emplace_back(abi::Sparsity{order, small_numbers(dice_.below(3)),
                                                   levels.data(), static_cast<int>(levels.size())});
  }

  Dice& dice_;
  Operands operands_;
  abi::Context context_{};
  abi::DelegateParams partition_{};
  std::vector<int> results_;
  std::vector<abi::Tensor> tensors_;
  std::deque<abi::Node> nodes_;
  std::deque<abi::Registration> registrations_;
  std::deque<tflite::OwnedIntArray> arrays_;
  std::deque<std::vector<std::byte>> buffers_;
  std::deque<abi::AffineQuantization> affines_;
  std::deque<std::vector<abi::SparseLevel>> levels_;
  std::deque<abi::Sparsity> sparsities_;
};

void run(Dice& dice, Reached& reached) {
  Runtime runtime(dice);
  for (int left = dice.pick({1, 1, 1, 2, 3, 4}); left > 0; --left) runtime.add_node();
  tflite::Model model(runtime.context());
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
