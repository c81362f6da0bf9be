// Operators that sort.
#include "compose/ranking.h"

#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

Results top_k(Call& call) {
  require(call.output_count() == 2, "it needs two outputs");
  const abi::Tensor& input = call.input_tensor(0);
  const auto levels = levels_of(input);
  require(input.type == call.output_tensor().type && levels == levels_of(call.output_tensor()),
          "its input and output differ in type or quantization");
  require(!levels || levels->scales.size() == 1, "its input does not have a single scale");
  const DType index_type = stored_type(call.output_tensor(1));
  require(!is_float(index_type), "its indices are not integers");
  call.mark_exact();
  const auto best = compose::top_k(call.b, call.computed_input(0), -1, call.integer(1, "k"), true);
  return std::vector{best.values, call.b.cast(best.positions, index_type)};
}

}  // namespace

Operators ranking_operators() { return {{"TOPK_V2", 3, top_k}}; }

}  // namespace clpace::tflite
