#pragma once

#include <map>
#include <optional>

#include "graph/builder.h"
#include "tflite/model.h"

namespace clpace::tflite {

// A graph, and how it connects to the runtime's tensors.
struct Translation {
  Graph graph;
  std::vector<int> inputs;
  std::vector<int> outputs;
  // The shapes of the outside tensors that the graph was made for.
  std::map<int, Shape> assumed;
  // The shapes that follow from those, for the tensors that it computes.
  std::map<int, Shape> inferred;
};

// Turns nodes into a graph. Shapes are inferred here, since the runtime's go stale in a resize.
// Quantized and float16 tensors are handled as the float32 numbers that they stand for.
class Translator {
 public:
  // With `open_size`, that size stands in wherever the model leaves one open, other than the batch.
  explicit Translator(const Model& model, std::optional<int64_t> open_size = std::nullopt)
      : model_(model), open_size_(open_size) {}

  // Throws Unsupported, and then leaves the node's results undefined.
  void add(const Operation& node);
  // Origins in the graph are positions in the subset.
  Translation translate(const Subset& subset) &&;

  const Model& model() const { return model_; }
  Builder& builder() { return builder_; }

  // A tensor that no added node has defined becomes a constant or an input of the graph.
  Value real(int tensor);
  Value stored(int tensor);
  Shape shape(int tensor);

 private:
  struct Forms {
    std::optional<Value> real;
    std::optional<Value> stored;
  };

  Forms& forms(int tensor);
  Value load(int tensor);
  Shape outside_shape(int tensor);
  Value as_result(Value real, int tensor, bool needs_rounding);

  const Model& model_;
  std::optional<int64_t> open_size_;
  Builder builder_;
  std::map<int, Forms> tensors_;
  Translation translation_;
};

// Whether the tensor still has the placeholder 1 for an open size other than the batch.
bool has_open_size(const abi::Tensor& tensor);

}  // namespace clpace::tflite
