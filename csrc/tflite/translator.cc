#include "tflite/translator.h"

#include <algorithm>

#include "base/error.h"
#include "tflite/operators.h"
#include "tflite/tensors.h"
#include "tflite/weights.h"

namespace clpace::tflite {
namespace {

Axes open_axes(const abi::Tensor& tensor, bool is_unbatched) {
  const Shape shape = shape_of(tensor);
  const abi::IntArray* signature = tensor.dims_signature;
  if (signature == nullptr || static_cast<size_t>(signature->size) != shape.size()) return {};
  Axes axes;
  for (int axis = is_unbatched && shape.size() <= 2 ? 0 : 1; axis < signature->size; ++axis) {
    if (signature->begin()[axis] < 0 && shape[axis] == 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

bool has_open_size(const abi::Tensor& tensor, bool is_unbatched) {
  return !open_axes(tensor, is_unbatched).empty();
}

void Translator::add(const Operation& node) {
  const Operator& definition = find_operator(node);
  Call call(*this, node);
  if (!definition.has_results) {
    definition.translate(call);
    return;
  }
  require(!node.outputs.empty(), "it has no output");
  for (const int output : node.outputs) require(output != abi::kAbsentTensor, "it omits an output");
  if (is_complex(model_.tensor(node.outputs[0]))) return add_complex(node);

  std::vector<Value> results = definition.translate(call).values;
  require(results.size() == node.outputs.size(), "it has ", node.outputs.size(),
          " outputs instead of ", results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = as_result(results[i], node.outputs[i], call.is_exact());
  }
  for (size_t i = 0; i < results.size(); ++i) {
    tensors_[node.outputs[i]] = {std::nullopt, results[i]};
    if (!node.is_folded) translation_.inferred[node.outputs[i]] = builder_.shape(results[i]);
  }
}

Translation Translator::translate(const Subset& subset) && {
  for (size_t origin = 0; origin < subset.nodes.size(); ++origin) {
    const Operation& node = model_.nodes[subset.nodes[origin]];
    builder_.set_origin(static_cast<int>(origin));
    if (!node.is_folded) add(node);
  }
  for (const int output : subset.outputs) {
    // Only other partitions read such a result, and they compute it themselves.
    if (model_.is_folded(output) && !model_.is_model_output(output)) continue;
    const Value value = is_complex(model_.tensor(output)) ? interleaved(output) : stored(output);
    translation_.inferred[output] = shape(output);
    if (element_count(builder_.shape(value)) == 0) continue;
    builder_.output(value);
    translation_.outputs.push_back(output);
  }
  output_variables(subset);
  translation_.graph = std::move(builder_).finish();
  translation_.graph.state_inputs = state_inputs_;
  return std::move(translation_);
}

std::vector<Value> Translator::call(const Body& body, const std::vector<int>& operands,
                                    const std::vector<int>& results) {
  const auto is_alike = [&](int outer, int inner) {
    const abi::Tensor& ours = model_.tensor(outer);
    const abi::Tensor& theirs = body.model.tensor(inner);
    return ours.type == theirs.type && levels_of(ours) == levels_of(theirs);
  };
  require(std::equal(operands.begin(), operands.end(), body.inputs.begin(), body.inputs.end(),
                     is_alike) &&
              std::equal(results.begin(), results.end(), body.outputs.begin(), body.outputs.end(),
                         is_alike),
          "its operands and results do not match its subgraph's");

  const Forecast nothing;
  Translator inner(body.model, nothing, builder_);
  for (size_t i = 0; i < operands.size(); ++i) {
    computed(operands[i]);
    inner.tensors_[body.inputs[i]] = forms(operands[i]);
  }
  for (const Operation& node : body.model.nodes) {
    try {
      inner.add(node);
    } catch (const Unsupported& reason) {
      decline(node.op, " '", body.model.name_of(node), "': ", reason.what());
    }
  }
  std::vector<Value> values;
  values.reserve(results.size());
  for (const int output : body.outputs) values.push_back(inner.computed(output));
  require(inner.translation_.inputs.empty(), "its subgraph reads more than its operands");
  return values;
}

Value Translator::stored(int tensor) {
  Forms& known = forms(tensor);
  if (known.stored) return *known.stored;
  if (!known.computed) return known.stored.emplace(load(tensor));
  const abi::Tensor& declared = model_.tensor(tensor);
  const Value value = *known.computed;
  if (!levels_of(declared))
    return known.stored.emplace(builder_.cast(value, stored_type(declared)));
  const auto quantization = quantization_of(builder_, declared, value);
  return known.stored.emplace(compose::steps_to_stored(builder_, value, quantization));
}

Value Translator::computed(int tensor) {
  Forms& known = forms(tensor);
  if (known.computed) return *known.computed;
  Value value = stored(tensor);
  const abi::Tensor& declared = model_.tensor(tensor);
  if (const auto steps = affine_values(declared, /*is_scaled=*/false)) {
    return known.computed.emplace(builder_.constant(*steps));
  }
  const auto levels = levels_of(declared);
  if (levels || is_float(builder_.type(value))) value = builder_.cast(value, DType::kF32);
  if (levels && !levels->is_symmetric()) {
    value = compose::stored_to_steps(builder_, value, quantization_of(builder_, declared, value));
  }
  return known.computed.emplace(value);
}

Value Translator::real(int tensor) {
  Forms& known = forms(tensor);
  if (known.real) return *known.real;
  const abi::Tensor& declared = model_.tensor(tensor);
  const std::optional<Constant> weights = is_blockwise(declared)
                                              ? blockwise_values(model_, declared)
                                              : affine_values(declared, /*is_scaled=*/true);
  if (weights) return known.real.emplace(builder_.constant(*weights));
  const Value value = computed(tensor);
  if (!levels_of(declared)) return value;
  const auto quantization = quantization_of(builder_, declared, value);
  return known.real.emplace(compose::steps_to_real(builder_, value, quantization));
}

Shape Translator::shape(int tensor) {
  const Forms& known = forms(tensor);
  if (known.parts) return builder_.shape(known.parts->front());
  return known.computed ? builder_.shape(*known.computed) : outside_shape(tensor);
}

Translator::Forms& Translator::forms(int tensor) {
  if (tensors_.count(tensor) == 0 && model_.is_folded(tensor)) add(*model_.producer(tensor));
  return tensors_[tensor];
}

Value Translator::load(int tensor) {
  const abi::Tensor& declared = model_.tensor(tensor);
  if (is_constant(declared)) return builder_.constant(contents_of(declared));
  // Nothing would keep the read in order with the nodes that update it.
  require(!declared.is_variable, "it reads a variable tensor");

  const DType type = stored_type(declared);
  const Shape shape = outside_shape(tensor);
  if (element_count(shape) == 0) {
    return builder_.constant(Constant::of(shape, std::vector<float>(), type));
  }
  const Value input = builder_.input(type, shape);
  translation_.inputs.push_back(tensor);
  return input;
}

Shape Translator::outside_shape(int tensor) {
  Shape shape = shape_of(model_.tensor(tensor));
  for (const int axis : open_axes(model_.tensor(tensor), forecast_.is_unbatched)) {
    shape[axis] = forecast_.open_size.value_or(1);
  }
  if (const auto found = forecast_.shapes.find(tensor); found != forecast_.shapes.end()) {
    shape = found->second;
  }
  return translation_.assumed[tensor] = shape;
}

// The computed form of what remains of a result once it has been stored in the tensor.
Value Translator::as_result(Value result, int tensor, bool is_exact) {
  const abi::Tensor& declared = model_.tensor(tensor);
  const DType type = stored_type(declared);
  const bool quantized = levels_of(declared).has_value();
  require(builder_.type(result) == (quantized || is_float(type) ? DType::kF32 : type),
          "an output of ", name_of(type), " is not supported for these inputs");
  if (is_exact) return result;
  if (quantized) return quantized_steps(builder_, result, declared);
  return builder_.cast(builder_.cast(result, type), builder_.type(result));
}

}  // namespace clpace::tflite
