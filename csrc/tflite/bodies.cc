#include "tflite/bodies.h"

#include <map>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "graph/limits.h"
#include "tflite/flatbuffers.h"
#include "tflite/params.h"
#include "tflite/tensors.h"

namespace clpace::tflite {
namespace {

constexpr size_t kMaxNesting = 16;

// NOLINTNEXTLINE(cert-dcl50-cpp,modernize-avoid-variadic-functions): the runtime's signature
void ignore_error(abi::Context* /*context*/, const char* /*format*/, ...) {}

std::string_view find_model_file(const abi::Context& context) {
  for (size_t i = 0; i < context.tensor_count; ++i) {
    const abi::ModelFile* file = context.tensors[i].allocation;
    if (!is_constant(context.tensors[i]) || file == nullptr) continue;
    return {static_cast<const char*>(file->methods->base(file)), file->methods->bytes(file)};
  }
  return {};
}

// A delegate is shown which tensors are a subgraph's inputs and outputs, but not their order.
void find_edges(Body& body) {
  const Model& model = body.model;
  std::set<int> inputs;
  for (const Operation& node : model.nodes) {
    for (const int input : node.inputs) {
      if (input == abi::kAbsentTensor || model.producer(input) != nullptr) continue;
      if (!is_constant(model.tensor(input))) inputs.insert(input);
    }
    for (const int output : node.outputs) {
      if (output != abi::kAbsentTensor && model.is_model_output(output)) {
        body.outputs.push_back(output);
      }
    }
  }
  body.inputs.assign(inputs.begin(), inputs.end());
}

class BodyReader {
 public:
  explicit BodyReader(abi::Context& context) : context_(context) {}

  // Returns how many nodes the model has once its bodies are inlined.
  size_t read_into(Model& model) {
    size_t count = model.nodes.size();
    for (Operation& node : model.nodes) {
      if (node.op == "WHILE" || node.op == "CALL_ONCE") continue;
      try {
        size_t with_bodies = count;
        for (const int subgraph : subgraphs_called_by(node)) {
          const Entry& entry = read(subgraph);
          node.bodies.push_back(entry.body);
          require_node_count(with_bodies += entry.node_count);
        }
        count = with_bodies;
      } catch (const Unsupported& reason) {
        node.bodies.clear();
        node.why_no_bodies = reason.what();
      }
    }
    return count;
  }

 private:
  struct Entry {
    std::shared_ptr<Body> body;
    size_t node_count = 0;
  };

  const Entry& read(int subgraph) {
    const auto [found, is_new] = entries_.try_emplace(subgraph);
    Entry& entry = found->second;
    if (is_new && depth_ < kMaxNesting) {
      const std::shared_ptr<Body> body = read_nodes(subgraph);
      ++depth_;
      entry.node_count = read_into(body->model);
      --depth_;
      entry.body = body;
    }
    require(entry.body != nullptr, "its subgraph calls itself, lies too deep or cannot be read");
    return entry;
  }

  std::shared_ptr<Body> read_nodes(int subgraph) {
    const AcquiredSubgraph acquired(context_, subgraph);
    require(acquired.get() != nullptr, "its subgraph is missing");
    require(acquired.get() != &context_, "its subgraph calls itself");
    auto body = std::make_shared<Body>(Body{Model(*acquired.get())});
    find_edges(*body);
    if (body->inputs.size() == 1 && body->outputs.size() == 1 && !finds_file(*acquired.get())) {
      return body;
    }
    require(finds_file(*acquired.get()),
            "the runtime hides the order of its subgraph's inputs and outputs");
    std::tie(body->inputs, body->outputs) = subgraph_edges(file_, subgraph);
    for (const auto* edge : {&body->inputs, &body->outputs}) {
      for (const int tensor : *edge) {
        require(tensor >= 0 && static_cast<size_t>(tensor) < acquired.get()->tensor_count,
                "its subgraph omits an input or an output");
      }
    }
    return body;
  }

  // Only a constant leads to the model file.
  bool finds_file(const abi::Context& body) {
    if (file_.empty()) file_ = find_model_file(context_);
    if (file_.empty()) file_ = find_model_file(body);
    return !file_.empty();
  }

  abi::Context& context_;
  std::string_view file_;
  std::map<int, Entry> entries_;
  size_t depth_ = 0;
};

}  // namespace

std::vector<int> subgraphs_called_by(const Operation& node) {
  if (node.params == nullptr || node.is_custom) return {};
  if (node.op == "STABLEHLO_COMPOSITE") {
    return {static_cast<const params::Composite*>(node.params)->subgraph};
  }
  if (node.op == "CALL_ONCE") return {static_cast<const params::CallOnce*>(node.params)->subgraph};
  if (node.op != "IF" && node.op != "WHILE") return {};
  const auto& subgraphs = static_cast<const params::Branches*>(node.params)->subgraphs;
  return {subgraphs[0], subgraphs[1]};
}

AcquiredSubgraph::AcquiredSubgraph(abi::Context& from, int subgraph)
    : from_(from), subgraph_(subgraph) {
  // Subgraphs can be counted only by asking for one too many, which the runtime would report.
  const auto report = std::exchange(from.report_error, ignore_error);
  if (from.acquire_subgraph(&from, subgraph, &context_) != abi::Status::kOk) context_ = nullptr;
  from.report_error = report;
}

AcquiredSubgraph::~AcquiredSubgraph() {
  if (context_ != nullptr && context_ != &from_) from_.release_subgraph(&from_, subgraph_);
}

void read_bodies(abi::Context& context, Model& model) { BodyReader(context).read_into(model); }

}  // namespace clpace::tflite
