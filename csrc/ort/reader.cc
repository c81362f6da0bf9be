#include "ort/reader.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "graph/coding.h"

namespace clpace::ort {
namespace {

using ValueInfos = std::vector<const OrtValueInfo*>;

ValueInfos inputs_of(const OrtNode* node) {
  return list(api().Node_GetNumInputs, api().Node_GetInputs, node);
}

ValueInfos outputs_of(const OrtNode* node) {
  return list(api().Node_GetNumOutputs, api().Node_GetOutputs, node);
}

ValueInfos outputs_of(const OrtGraph* graph) {
  return list(api().Graph_GetNumOutputs, api().Graph_GetOutputs, graph);
}

// What a node's subgraphs read from outside.
ValueInfos implicit_inputs_of(const OrtNode* node) {
  return list(api().Node_GetNumImplicitInputs, api().Node_GetImplicitInputs, node);
}

std::string operator_name(const OrtNode* node) {
  const std::string name = get(api().Node_GetOperatorType, node);
  const std::string domain = get(api().Node_GetDomain, node);
  return domain.empty() || domain == "ai.onnx" ? name : domain + '.' + name;
}

std::optional<DType> type_of(int code) {
  static const std::map<int, DType> types = {
      {abi::kF32, DType::kF32}, {abi::kF16, DType::kF16}, {abi::kI8, DType::kI8},
      {abi::kU8, DType::kU8},   {abi::kI16, DType::kI16}, {abi::kU16, DType::kU16},
      {abi::kI32, DType::kI32}, {abi::kI64, DType::kI64}, {abi::kBool, DType::kBool}};
  return types.count(code) > 0 ? std::optional(types.at(code)) : std::nullopt;
}

bool has_four_bits(int code) { return code == abi::kI4 || code == abi::kU4; }

std::optional<Constant> read_constant(const OrtValue* value, decltype(Constant::copy) make) {
  const TensorData tensor(value);
  if (has_four_bits(tensor.type)) {
    const Shape bytes = {ceil_div(element_count(tensor.shape()), 2)};
    return packed_integers(make(DType::kU8, bytes, tensor.data), 4,
                           tensor.type == abi::kI4 ? DType::kI8 : DType::kU8, tensor.shape());
  }
  const std::optional<DType> type = type_of(tensor.type);
  if (!type) return std::nullopt;
  return make(*type, tensor.shape(), tensor.data);
}

template <typename Items>
Items read_items(const OrtOpAttr* attribute, int type) {
  size_t bytes = 0;
  // Asking for the size fails by design.
  const Owned<OrtStatus> probe(api().ReadOpAttr(attribute, type, nullptr, 0, &bytes),
                               api().ReleaseStatus);
  Items items(bytes / sizeof(typename Items::value_type), 0);
  if (bytes > 0) check(api().ReadOpAttr(attribute, type, items.data(), bytes, &bytes));
  return items;
}

Attribute read_attribute(const OrtOpAttr* handle) {
  Attribute attribute;
  int type = 0;
  // This fails for the kinds that the interface cannot express, and no operator here has those.
  const Owned<OrtStatus> status(api().OpAttr_GetType(handle, &type), api().ReleaseStatus);
  if (type == abi::kInt || type == abi::kInts) {
    attribute.integers = read_items<std::vector<int64_t>>(handle, type);
  } else if (type == abi::kFloat || type == abi::kFloats) {
    attribute.reals = read_items<std::vector<float>>(handle, type);
  } else if (type == abi::kString || type == abi::kStrings) {
    attribute.text = read_items<std::string>(handle, type);
  } else if (type == abi::kTensor) {
    const Owned<OrtValue> value(get(api().OpAttr_GetTensorAttributeAsOrtValue, handle),
                                api().ReleaseValue);
    attribute.tensor = read_constant(value.get(), Constant::copy);
  }
  return attribute;
}

void read_tensor(Tensor& tensor, const OrtValueInfo* value) {
  tensor.name = get(api().GetValueInfoName, value);
  const OrtTypeInfo* declared = get(api().GetValueInfoTypeInfo, value);
  int code = 0;
  if (declared && get(api().GetOnnxTypeFromTypeInfo, declared) == abi::kTensorValue) {
    const OrtTensorTypeAndShapeInfo* info = get(api().CastTypeInfoToTensorInfo, declared);
    code = get(api().GetTensorElementType, info);
    tensor.type = type_of(code);
    if (api().TensorTypeAndShape_HasShape(info)) {
      tensor.shape = list(api().GetDimensionsCount, api().GetDimensions, info);
    }
  }
  // Integers of four bits pass for bytes, and only as constants.
  if ((tensor.type || has_four_bits(code)) && get(api().ValueInfo_IsConstantInitializer, value)) {
    const OrtValue* data = get(api().ValueInfo_GetInitializerValue, value);
    if (data) tensor.constant = read_constant(data, Constant::borrow);
    if (!tensor.constant) return;
    tensor.type = tensor.constant->type;
    tensor.shape = tensor.constant->view.shape;
  }
}

// Reads one graph's nodes, and keeps their tensors in the model.
class Reader {
 public:
  explicit Reader(Model& model, std::string prefix = "")
      : model_(model), prefix_(std::move(prefix)) {}

  void add_node(const OrtNode* handle) {
    const int index = static_cast<int>(model_.nodes.size());
    Node& node = model_.nodes.emplace_back(read_node(handle));
    for (const ValueInfos& values : {inputs_of(handle), implicit_inputs_of(handle)}) {
      for (const OrtValueInfo* value : values) {
        Tensor* tensor = intern(value);
        if (!tensor) continue;
        tensor->add_consumer(index, node);
        if (tensor->producer != Tensor::kNoProducer) node.predecessors.push_back(tensor->producer);
      }
    }
    for (const OrtValueInfo* value : outputs_of(handle)) {
      if (Tensor* tensor = intern(value)) tensor->producer = index;
    }
  }

  // The one entry for a value, read when it is first met.
  Tensor* intern(const OrtValueInfo* value) {
    if (value == nullptr) return nullptr;
    const std::string name = get(api().GetValueInfoName, value);
    Tensor*& tensor = visible_[name];
    if (tensor == nullptr) {
      tensor = &model_.tensors[prefix_ + name];
      read_tensor(*tensor, value);
    }
    return tensor;
  }

 private:
  Node read_node(const OrtNode* handle) {
    Node node;
    node.name = get(api().Node_GetName, handle);
    node.op = operator_name(handle);
    node.version = get(api().Node_GetSinceVersion, handle);
    if (const char* provider = get(api().Node_GetEpName, handle)) node.provider = provider;
    for (const OrtValueInfo* value : inputs_of(handle)) node.inputs.push_back(intern(value));
    for (const OrtValueInfo* value : outputs_of(handle)) {
      const Tensor* tensor = node.outputs.emplace_back(intern(value));
      if (tensor && node.name.empty()) node.name = tensor->name;
    }
    for (const OrtOpAttr* attribute :
         list(api().Node_GetNumAttributes, api().Node_GetAttributes, handle)) {
      const std::string name = get(api().OpAttr_GetName, attribute);
      if (name != kContextData) node.attributes[name] = read_attribute(attribute);
    }
    if (node.op == "If") read_branches(node, handle);
    return node;
  }

  void read_branches(Node& node, const OrtNode* handle) {
    std::map<std::string, Tensor*> shared;
    for (const OrtValueInfo* value : implicit_inputs_of(handle)) {
      Tensor* tensor = intern(value);
      node.inputs.push_back(shared[tensor->name] = tensor);
    }
    std::array<const OrtGraph*, 2> graphs{};
    std::array<const char*, 2> attributes{};
    if (get(api().Node_GetNumSubgraphs, handle) != graphs.size()) return;
    check(api().Node_GetSubgraphs(handle, graphs.data(), graphs.size(), attributes.data()));
    if (std::string_view(attributes[0]) == "then_branch") std::swap(graphs[0], graphs[1]);
    for (const OrtGraph* graph : graphs) {
      // No name contains a null character.
      Reader reader(model_, cat(model_.tensors.size(), '\0'));
      reader.visible_ = shared;

      Branch& branch = node.branches.emplace_back();
      for (const OrtNode* inner : nodes_of(graph)) branch.nodes.push_back(reader.read_node(inner));
      for (const OrtValueInfo* value : outputs_of(graph)) {
        branch.outputs.push_back(reader.intern(value));
      }
    }
  }

  Model& model_;
  std::string prefix_;
  std::map<std::string, Tensor*> visible_;
};

}  // namespace

std::vector<const OrtNode*> nodes_of(const OrtGraph* graph) {
  return list(api().Graph_GetNumNodes, api().Graph_GetNodes, graph);
}

Model read_model(const OrtGraph* graph) {
  Model model;
  model.is_nested = get(api().Graph_GetParentNode, graph) != nullptr;
  Reader reader(model);
  for (const OrtNode* node : nodes_of(graph)) reader.add_node(node);
  for (const OrtValueInfo* value : outputs_of(graph)) {
    if (Tensor* tensor = reader.intern(value)) tensor->is_graph_output = true;
  }
  return model;
}

std::optional<Model> read_enclosing_if(const OrtGraph* graph) {
  const OrtNode* parent = get(api().Graph_GetParentNode, graph);
  if (parent == nullptr || operator_name(parent) != "If") return std::nullopt;
  Model model;
  Reader(model).add_node(parent);
  return model;
}

std::string read_context_data(const OrtNode* node) {
  const OrtOpAttr* attribute = nullptr;
  check(api().Node_GetAttributeByName(node, kContextData, &attribute));
  return attribute ? read_attribute(attribute).text : "";
}

Slots find_slots(const Subgraph& subgraph, const OrtNode* fused) {
  const auto find = [](const std::vector<const Tensor*>& tensors, const ValueInfos& values) {
    std::map<std::string_view, size_t> by_name;
    for (size_t i = 0; i < values.size(); ++i) by_name[get(api().GetValueInfoName, values[i])] = i;
    std::vector<size_t> slots(tensors.size());
    for (size_t i = 0; i < slots.size(); ++i) slots[i] = by_name.at(tensors[i]->name);
    return slots;
  };
  return {find(subgraph.inputs, inputs_of(fused)), find(subgraph.outputs, outputs_of(fused))};
}

TensorData::TensorData(const OrtValue* value) : data(get(api().GetTensorData, value)) {
  check(api().GetTensorElementTypeAndShapeDataReference(value, &type, &sizes, &rank));
}

}  // namespace clpace::ort
