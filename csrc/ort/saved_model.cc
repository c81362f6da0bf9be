// A version, the tensors, and then the nodes, which give each tensor's position plus one, or 0 for
// none. A list starts with its length, and what is optional is a list of at most one.
#include "ort/saved_model.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/bytes.h"
#include "base/hash.h"
#include "graph/coding.h"

namespace clpace::ort {
namespace {

// An EPContext model cannot run without its graph, so a new version must go on reading the old
// ones.
constexpr uint64_t kFormatVersion = 1;
// The file has positions in this list, so it may only grow at its end.
constexpr std::array kTypes = {DType::kF32, DType::kF16, DType::kI8,  DType::kU8,  DType::kI16,
                               DType::kU16, DType::kI32, DType::kI64, DType::kBool};
// Deeper than protobuf nests.
constexpr int kMaxBranchDepth = 64;

// A model's constants are dense, and are coded only if they are integers of four bits.
std::string_view bytes_of(const Constant& constant) {
  const int64_t count = element_count(constant.view.shape);
  return {reinterpret_cast<const char*>(constant.storage.get()),
          constant.coding ? static_cast<size_t>(constant.coding->bytes_for(count))
                          : static_cast<size_t>(count) * size_of(constant.type)};
}

class Saver {
 public:
  std::string save(const Model& model) && {
    out_.number(kFormatVersion);
    out_.number(model.tensors.size());
    for (const auto& [key, tensor] : model.tensors) {
      numbers_.emplace(&tensor, numbers_.size());
      put(key, tensor.name, tensor.type, tensor.shape, tensor.constant,
          int64_t{tensor.is_graph_output});
    }
    put(model.nodes);
    return std::move(out_).finish();
  }

 private:
  template <typename... Items>
  void put(const Items&... items) {
    (write(items), ...);
  }
  template <typename Item>
  void write(const std::vector<Item>& items) {
    out_.number(items.size());
    for (const Item& item : items) write(item);
  }
  template <typename Item>
  void write(const std::optional<Item>& item) {
    out_.number(item ? 1 : 0);
    if (item) write(*item);
  }
  void write(int64_t number) { out_.number(number); }
  void write(float real) {
    uint32_t bits = 0;
    std::memcpy(&bits, &real, sizeof bits);
    out_.number(bits);
  }
  void write(std::string_view text) { out_.text(text); }
  void write(DType type) {
    const auto* known = std::find(kTypes.begin(), kTypes.end(), type);
    if (known == kTypes.end()) fail("a tensor of ", name_of(type), " cannot be saved");
    out_.number(known - kTypes.begin());
  }
  void write(const Constant& it) {
    put(it.type, it.view.shape, int64_t{it.coding != nullptr}, bytes_of(it));
  }
  void write(const Tensor* tensor) { out_.number(numbers_.at(tensor)); }
  void write(const Branch& branch) { put(branch.nodes, branch.outputs); }
  void write(const Node& node) {
    put(node.name, node.op, int64_t{node.version}, node.inputs, node.outputs);
    out_.number(node.attributes.size());
    for (const auto& [name, it] : node.attributes) {
      put(name, it.integers, it.reals, it.text, it.tensor);
    }
    put(node.branches);
  }

  ByteWriter out_;
  std::map<const Tensor*, size_t> numbers_ = {{nullptr, 0}};
};

class Loader {
 public:
  explicit Loader(std::shared_ptr<const std::string> saved)
      : saved_(std::move(saved)), in_(*saved_) {}

  Model load() && {
    if (const uint64_t version = in_.number(); version != kFormatVersion) {
      fail("its graph has format version ", version, ", and this clpace reads ", kFormatVersion);
    }
    for (size_t left = in_.count(); left > 0; --left) {
      Tensor& tensor = *tensors_.emplace_back(&model_.tensors[std::string(in_.text())]);
      get(tensor.name, tensor.type, tensor.shape, tensor.constant);
      tensor.is_graph_output = in_.number_below(2) == 1;
      if (const auto& constant = tensor.constant) {
        tensor.type = constant->type;
        tensor.shape = constant->view.shape;
      }
    }
    get(model_.nodes);
    link();
    return std::move(model_);
  }

 private:
  void link() {
    std::map<const Tensor*, Tensor*> writable;
    for (Tensor* tensor : tensors_) writable[tensor] = tensor;
    for (const int index : identity_order(model_.nodes.size())) {
      Node& node = model_.nodes[index];
      for (const Tensor* input : node.inputs) {
        if (!input) continue;
        writable[input]->add_consumer(index, node);
        if (input->producer != Tensor::kNoProducer) node.predecessors.push_back(input->producer);
      }
      for (const Tensor* output : node.outputs) {
        if (!output) continue;
        if (output->constant || output->producer != Tensor::kNoProducer ||
            !output->consumers.empty()) {
          fail("the nodes are out of order");
        }
        writable[output]->producer = index;
      }
    }
  }

  template <typename... Items>
  void get(Items&... items) {
    (read(items), ...);
  }
  template <typename Item>
  void read(std::vector<Item>& items) {
    for (size_t left = in_.count(); left > 0; --left) read(items.emplace_back());
  }
  template <typename Item>
  void read(std::optional<Item>& item) {
    if (in_.number_below(2) == 1) read(item.emplace());
  }
  void read(int64_t& number) { number = static_cast<int64_t>(in_.number()); }
  void read(Size& size) { size = in_.number(); }
  void read(float& real) {
    const auto bits = static_cast<uint32_t>(in_.number());
    std::memcpy(&real, &bits, sizeof real);
  }
  void read(std::string& text) { text = in_.text(); }
  void read(DType& type) { type = kTypes[in_.number_below(kTypes.size())]; }
  void read(Constant& constant) {
    Shape shape;
    get(constant.type, shape);
    const bool has_four_bits = in_.number_below(2) == 1;
    const std::string_view bytes = in_.text();
    constant.storage = {saved_, reinterpret_cast<const std::byte*>(bytes.data())};
    if (has_four_bits) {
      constant.view = View::dense({static_cast<int64_t>(bytes.size())});
      constant = packed_integers(constant, 4, constant.type, shape);
      return;
    }
    if (bytes.size() != static_cast<uint64_t>(element_count(shape)) * size_of(constant.type)) {
      fail("a constant does not fill its shape");
    }
    constant.view = View::dense(shape);
  }
  void read(const Tensor*& tensor) { tensor = tensors_[in_.number_below(tensors_.size())]; }
  void read(Branch& branch) {
    if (++depth_ > kMaxBranchDepth) fail("its branches are nested too deeply");
    get(branch.nodes, branch.outputs);
    --depth_;
    if (std::count(branch.outputs.begin(), branch.outputs.end(), nullptr) > 0) {
      fail("a branch lacks an output");
    }
  }
  void read(Node& node) {
    get(node.name, node.op);
    node.version = static_cast<int>(in_.number_below(INT32_MAX));
    get(node.inputs, node.outputs);
    for (size_t left = in_.count(); left > 0; --left) {
      Attribute& it = node.attributes[std::string(in_.text())];
      get(it.integers, it.reals, it.text, it.tensor);
    }
    get(node.branches);
    if (node.branches.size() != (node.op == "If" ? 2 : 0)) fail("a node has the wrong branches");
  }

  std::shared_ptr<const std::string> saved_;
  ByteReader in_;
  Model model_;
  std::vector<Tensor*> tensors_ = {nullptr};
  int depth_ = 0;
};

std::string digest_of(const std::optional<Constant>& constant) {
  return constant ? cat(constant->view.shape, digest(bytes_of(*constant))) : "";
}

std::string digest_of(const std::vector<Node>& nodes) {
  std::vector<std::string> all;
  for (const Node& node : nodes) {
    if (!node.provider.empty()) continue;
    std::string text = node.op;
    for (const auto* tensors : {&node.inputs, &node.outputs}) {
      for (const Tensor* tensor : *tensors) {
        if (tensor) text += tensor->constant ? digest_of(tensor->constant) : tensor->name;
        text += '\0';
      }
    }
    for (const auto& [name, it] : node.attributes) {
      text += cat(name, it.integers, it.reals, it.text, digest_of(it.tensor));
    }
    for (const Branch& branch : node.branches) text += digest_of(branch.nodes);
    all.push_back(digest(text));
  }
  std::sort(all.begin(), all.end());
  return digest(join(all, ""));
}

}  // namespace

std::string save_model(const Model& model) { return Saver().save(model); }

Model load_model(const std::shared_ptr<const std::string>& saved) { return Loader(saved).load(); }

std::string digest_of(const Model& model) { return digest_of(model.nodes); }

}  // namespace clpace::ort
