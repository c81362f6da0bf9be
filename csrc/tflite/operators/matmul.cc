// Matrix products.
#include "tflite/operators/layers.h"
#include "tflite/weights.h"

namespace clpace::tflite {
namespace {

Results fully_connected(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::FullyConnected>();
  require(params.weights_format == 0, "shuffled weights are not supported");
  // Version 15 brought an attribute with rules of its own, which blockwise weights cannot have.
  require(call.node().version < 15 || is_blockwise(call.input_tensor(1)),
          "a quantization spec is not supported");
  const WeightedSum sum(call, 0, 2);
  const Value x = sum.data();
  const Value matrix = sum.weights(0);
  const Shape sizes = b.shape(matrix);
  require(sizes.size() == 2 && sizes[1] > 0, "its weights have shape ", sizes);

  const Value product = b.matmul(b.reshape(x, {-1, sizes[1]}), b.transpose(matrix, {1, 0}));
  const Value result = sum.finish(product, params.activation);
  if (!params.keep_num_dims) return result;
  Shape shape = b.shape(x);
  require(!shape.empty(), "its input is a scalar");
  shape.back() = sizes[0];
  return b.reshape(result, shape);
}

Results batch_matmul(Call& call) {
  const auto& params = call.params<params::BatchMatMul>();
  const auto operand = [&](int i, bool transposed) {
    return transposed ? compose::transpose_matrices(call.b, call.input(i)) : call.input(i);
  };
  const Value left = operand(0, params.transpose_left);
  return call.b.matmul(left, operand(1, params.transpose_right));
}

}  // namespace

Operators matmul_operators() {
  return {
      {"BATCH_MATMUL", 5, batch_matmul},
      {"FULLY_CONNECTED", 17, fully_connected, "no shuffled weights or quantization spec"},
  };
}

}  // namespace clpace::tflite
