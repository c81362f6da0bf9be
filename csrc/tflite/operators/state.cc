// Resource variables. Translator keeps their values, so only a read adds to the graph.
#include "tflite/operators.h"
#include "tflite/resources.h"

namespace clpace::tflite {
namespace {

void require_taken(const Call& call) {
  const std::string& refusal = call.model().resources.refusal;
  require(refusal.empty(), refusal);
}

Results call_once(Call& call) {
  require_taken(call);
  return std::vector<Value>();
}

Results var_handle(Call& call) {
  require_taken(call);
  for (const int handle : call.node().outputs) {
    require(handle != abi::kAbsentTensor && !call.model().is_model_output(handle),
            "the model returns its handle");
  }
  return std::vector<Value>();
}

Results read_variable(Call& call) {
  require_taken(call);
  const Value value = call.translator().resource(resource_name(call.model(), call.node()));
  const abi::Tensor& output = call.output_tensor();
  // The CPU resizes the output only if it is declared without a shape.
  require(stored_type(output) == call.b.type(value) &&
              (shape_of(output).empty() || has_shape(output, call.b.shape(value))),
          "its output differs from its variable in type or shape");
  call.mark_exact();
  return call.translator().define_stored(call.node().outputs[0], value);
}

Results assign_variable(Call& call) {
  require_taken(call);
  call.translator().assign_resource(resource_name(call.model(), call.node()), call.stored_input(1));
  return std::vector<Value>();
}

}  // namespace

Operators state_operators() {
  constexpr std::string_view kLimits = "[only with the whole model](tflite.md#state)";
  return {
      {"ASSIGN_VARIABLE", 1, assign_variable, kLimits, /*has_results=*/false},
      {"CALL_ONCE", 1, call_once, kLimits, /*has_results=*/false},
      {"READ_VARIABLE", 1, read_variable, kLimits},
      {"VAR_HANDLE", 1, var_handle, kLimits, /*has_results=*/false},
  };
}

}  // namespace clpace::tflite
