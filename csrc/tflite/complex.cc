// The graph has no complex numbers, so a complex64 tensor is translated as two of floats.
#include "base/error.h"
#include "tflite/operators.h"
#include "tflite/translator.h"

namespace clpace::tflite {

// An operator that only moves elements is translated once for each part. Any other that knows
// complex numbers gives the real parts of its results, and then the imaginary ones.
void Translator::add_complex(const Operation& node) {
  const Operator& definition = find_operator(node);
  Call call(*this, node);
  call.carry_part(0);
  std::vector<Value> results = definition.translate(call).values;
  if (call.is_exact()) {
    call.carry_part(1);
    for (const Value part : definition.translate(call).values) results.push_back(part);
  }
  const size_t count = node.outputs.size();
  for (const int output : node.outputs) {
    require(is_complex(model_.tensor(output)) && results.size() == 2 * count,
            "it is not computed on complex64");
  }
  for (size_t i = 0; i < count; ++i) {
    tensors_[node.outputs[i]].parts = {results[i], results[count + i]};
    translation_.inferred[node.outputs[i]] = builder_.shape(results[i]);
  }
}

ComplexParts Translator::parts(int tensor) {
  Forms& known = forms(tensor);
  if (known.parts) return *known.parts;
  const abi::Tensor& declared = model_.tensor(tensor);
  require(is_complex(declared) && !declared.is_variable, "its input is not plain complex64");
  Shape pairs = is_constant(declared) ? shape_of(declared) : outside_shape(tensor);
  pairs.push_back(2);
  const auto bytes = static_cast<uint64_t>(element_count(pairs)) * sizeof(float);
  const bool is_known = is_constant(declared) || bytes == 0;
  require(!is_known || declared.bytes >= bytes, "a constant is too short");
  const Value stored = is_known
                           ? builder_.constant(Constant::copy(DType::kF32, pairs, declared.data))
                           : builder_.input(DType::kF32, pairs);
  if (!is_known) translation_.inputs.push_back(tensor);
  const std::vector<Value> both = compose::unstack(builder_, stored, -1, 2);
  return known.parts.emplace(ComplexParts{both[0], both[1]});
}

Value Translator::interleaved(int tensor) {
  const auto [real, imaginary] = parts(tensor);
  return builder_.concat(
      {compose::insert_axis(builder_, real, -1), compose::insert_axis(builder_, imaginary, -1)},
      -1);
}

}  // namespace clpace::tflite
