#pragma once

#include <map>
#include <optional>

#include "graph/builder.h"
#include "tflite/model.h"
#include "tflite/tensors.h"

namespace clpace::tflite {

// State that a graph keeps on the device: a variable tensor, or else a resource variable.
struct Variable {
  int tensor = abi::kAbsentTensor;
  std::string resource;
};

// A graph, and how it connects to the runtime's tensors.
struct Translation {
  Graph graph;
  // kAbsentTensor stands for a variable. Those are in the order of the graph's state.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Variable> variables;
  // The shapes of the outside tensors that the graph was made for.
  std::map<int, Shape> assumed;
  // The shapes that follow from those, for the tensors that it computes.
  std::map<int, Shape> inferred;
};

// Shapes to go by before the runtime has prepared the model, when its own may be placeholders.
struct Forecast {
  // Stands in wherever the model leaves a size open, other than the batch.
  std::optional<int64_t> open_size;
  std::map<int, Shape> shapes;
  // Whether the first axis of a vector or a matrix is a length, as a waveform's is, and no batch.
  bool is_unbatched = false;
};

// Turns nodes into a graph. Shapes are inferred here, since the runtime's go stale in a resize.
class Translator {
 public:
  // The forecast must outlive this.
  Translator(const Model& model, const Forecast& forecast) : model_(model), forecast_(forecast) {}
  Translator(const Translator&) = delete;
  Translator& operator=(const Translator&) = delete;

  // Throws Unsupported, and then leaves the node's results undefined.
  void add(const Operation& node);
  // Origins in the graph are positions in the subset.
  Translation translate(const Subset& subset) &&;

  // Translates a subgraph in place of the node that calls it with these operands. Returns the
  // computed forms of its results.
  std::vector<Value> call(const Body& body, const std::vector<int>& operands,
                          const std::vector<int>& results);

  const Model& model() const { return model_; }
  Builder& builder() { return builder_; }

  const std::map<int, Shape>& inferred() const { return translation_.inferred; }

  // A tensor in each of its forms. One that no added node has defined becomes a constant or an
  // input of the graph.
  Value stored(int tensor);
  // float16 is widened, and a quantized tensor is its steps from the zero point, as float32.
  Value computed(int tensor);
  // The same, but a quantized tensor is the numbers that it stands for.
  Value real(int tensor);
  // The only form of a complex tensor.
  ComplexParts parts(int tensor);
  Shape shape(int tensor);

  // The computed form of a variable tensor, for the one node that reads and updates it.
  Value claim_variable(int tensor);
  void update_variable(int tensor, Value computed);
  // The stored form of a resource variable, by its name.
  Value resource(const std::string& name);
  void assign_resource(const std::string& name, Value stored);
  // The computed form of a tensor that is given these stored elements.
  Value define_stored(int tensor, Value stored);

 private:
  struct Forms {
    std::optional<Value> stored;
    std::optional<Value> computed;
    std::optional<Value> real;
    std::optional<ComplexParts> parts;
  };

  Translator(const Model& model, const Forecast& forecast, Builder& builder)
      : model_(model), forecast_(forecast), builder_(builder) {}

  Forms& forms(int tensor);
  void add_complex(const Operation& node);
  Value interleaved(int tensor);
  Value load(int tensor);
  Shape outside_shape(int tensor);
  Value as_result(Value result, int tensor, bool is_exact);
  Value add_variable(Variable variable, DType type, const Shape& shape);
  void output_variables(const Subset& subset);

  const Model& model_;
  const Forecast& forecast_;
  Builder own_builder_;
  Builder& builder_ = own_builder_;  // in a body, the caller's
  std::map<int, Forms> tensors_;
  std::map<std::string, Value> resources_;
  std::vector<size_t> state_inputs_;
  Translation translation_;
};

// Whether the tensor still has the placeholder 1 for an open size other than the batch.
bool has_open_size(const abi::Tensor& tensor, bool is_unbatched);

}  // namespace clpace::tflite
