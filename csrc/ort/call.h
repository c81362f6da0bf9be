#pragma once

#include <functional>
#include <map>

#include "base/error.h"
#include "compose/arithmetic.h"
#include "ort/model.h"

namespace clpace::ort {

// One node being translated. Its float16 inputs arrive as kF32, and its outputs are cast to their
// declared types afterwards.
struct Call {
  Builder& b;
  const Node& node;
  std::vector<std::optional<Value>> inputs;
  std::map<size_t, Value> further_outputs;
  // Translates one of the node's branches, and returns its outputs.
  std::function<std::vector<Value>(const Branch&)> follow;

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  Value operator[](size_t index) const;
  DType output_type() const { return node.outputs[0]->known_type(); }

  // An input that is known now and holds at every size, in the type that the model gives it.
  std::optional<Constant> constant(size_t index) const;

  // The value of one of the operator's planned inputs. An absent one gives an empty list.
  std::vector<int64_t> integers(size_t index) const;
  int64_t integer(size_t index) const;
  // The same, for numbers that may be open sizes.
  Shape sizes(size_t index) const;
  Size size(size_t index) const;
  std::vector<float> reals(size_t index) const;
  // A list that is an attribute in older opsets, and an input in newer ones.
  Shape sizes(const std::string& attribute, size_t index) const;
  std::vector<int64_t> integers(const std::string& attribute, size_t index) const {
    return sizes(attribute, index);
  }

  // Axes of the first input, counted from the front.
  int axis(int64_t otherwise) const;
  Axes axes(const std::vector<int64_t>& listed) const;
  Axes axes_from(int first) const;
  Axes axes_or_all(const std::vector<int64_t>& listed) const;

  // Shorthand for arithmetic.
  Value apply(Fn fn, Value x) const { return b.apply(fn, {x}); }
  Value apply(Fn fn, Value x, Value y) const { return b.apply(fn, {x, y}); }
  Value with(Fn fn, Value x, double scalar) const { return compose::with_scalar(b, fn, x, scalar); }
  Value with_size(Fn fn, Value x, Size size) const { return apply(fn, x, b.size(size, b.type(x))); }
  Value select(Value test, Value yes, Value no) const {
    return b.apply(Fn::kSelect, {test, yes, no});
  }
  // Applies fn with that input, if the node has it.
  Value with_optional(Fn fn, Value x, size_t index) const {
    return has(index) ? apply(fn, x, (*this)[index]) : x;
  }
};

// Between ONNX's [batch, channels, ...] and the core's [batch, ..., channels].
Value channels_last(Builder& b, Value x);
Value channels_first(Builder& b, Value x);

}  // namespace clpace::ort
