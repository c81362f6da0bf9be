// RNN, GRU and LSTM.
#include "compose/recurrent.h"

#include <array>
#include <cctype>
#include <cmath>
#include <tuple>

#include "compose/quantization.h"
#include "ort/operators.h"

namespace clpace::ort {
namespace {

using compose::Activation;
using compose::Unfolded;
using compose::with_scalar;

enum Input { kX, kWeights, kRecurrentWeights, kBias, kLengths, kHidden, kCell, kPeepholes };

// One of a node's activations.
struct Function {
  std::string name;
  float alpha = 0;
  float beta = 0;

  bool operator==(const Function& other) const {
    return std::tie(name, alpha, beta) == std::tie(other.name, other.alpha, other.beta);
  }

  Value operator()(Builder& b, Value x) const {
    if (name == "sigmoid") return b.apply(Fn::kSigmoid, {x});
    if (name == "tanh") return b.apply(Fn::kTanh, {x});
    if (name == "relu") return compose::relu(b, x);
    if (name == "leakyrelu") return compose::leaky_relu(b, x, alpha);
    if (name == "hardsigmoid") return compose::hard_sigmoid(b, x, alpha, beta);
    if (name == "elu") return compose::elu(b, x, alpha);
    if (name == "softplus") return compose::softplus(b, x);
    if (name == "affine") return with_scalar(b, Fn::kAdd, with_scalar(b, Fn::kMul, x, alpha), beta);
    if (name == "scaledtanh") {
      return with_scalar(b, Fn::kMul, b.apply(Fn::kTanh, {with_scalar(b, Fn::kMul, x, beta)}),
                         alpha);
    }
    if (name == "softsign") {
      return b.apply(Fn::kDiv, {x, with_scalar(b, Fn::kAdd, b.apply(Fn::kAbs, {x}), 1)});
    }
    const Value passes = b.apply(Fn::kLess, {b.scalar(alpha), x});
    return b.apply(Fn::kSelect, {passes, x, b.scalar(0.0F)});
  }
};
using Functions = std::vector<Function>;

// The defaults of the parameters that a function takes. NaN stands where ONNX Runtime and the
// standard disagree.
const std::vector<float>& defaults_of(const std::string& name) {
  static const std::map<std::string, std::vector<float>> table = {{"affine", {NAN, NAN}},
                                                                  {"elu", {1}},
                                                                  {"hardsigmoid", {0.2F, 0.5F}},
                                                                  {"leakyrelu", {0.01F}},
                                                                  {"relu", {}},
                                                                  {"scaledtanh", {NAN, NAN}},
                                                                  {"sigmoid", {}},
                                                                  {"softplus", {}},
                                                                  {"softsign", {}},
                                                                  {"tanh", {}},
                                                                  {"thresholdedrelu", {NAN}}};
  require(table.count(name) > 0, "there is no activation ", name);
  return table.at(name);
}

int direction_count(const Node& node) {
  const std::string direction = node.text("direction", "forward");
  require(direction == "forward" || direction == "reverse" || direction == "bidirectional",
          "there is no direction ", direction);
  return direction == "bidirectional" ? 2 : 1;
}

std::vector<std::string> usual_activations(const Node& node) {
  if (node.op == "RNN") return {"tanh"};
  if (node.op == "GRU") return {"sigmoid", "tanh"};
  return {"sigmoid", "tanh", "tanh"};
}

// For each direction.
std::vector<Functions> activations_of(const Node& node) {
  std::string text = node.text("activations", "");
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::vector<std::string> usual = usual_activations(node);
  const std::vector<std::string> listed = split(text, '\0');
  const bool is_rnn = node.op == "RNN";
  const size_t count = usual.size() * direction_count(node);
  // An RNN's default has two names even for one direction.
  require(text.empty() || listed.size() == count || (is_rnn && listed.size() == 2), "it lists ",
          listed.size(), " activations");

  std::vector<Functions> all(direction_count(node));
  std::array<size_t, 2> used = {0, 0};
  for (size_t i = 0; i < count; ++i) {
    Function function{text.empty() ? usual[i % usual.size()] : listed[i]};
    const std::vector<float>& defaults = defaults_of(function.name);
    for (size_t which = 0; which < defaults.size(); ++which) {
      const Attribute* given = node.find(which == 0 ? "activation_alpha" : "activation_beta");
      const size_t index = used[which]++;
      const bool is_given = given != nullptr && index < given->reals.size();
      // ONNX Runtime's RNN has no defaults, and takes its parameters by direction.
      require(is_rnn ? is_given && index == i : is_given || !std::isnan(defaults[which]),
              "the parameters of ", function.name, " are ambiguous");
      (which == 0 ? function.alpha : function.beta) =
          is_given ? given->reals[index] : defaults[which];
    }
    all[i / usual.size()].push_back(function);
  }
  return all;
}

void check(const Node& node) {
  activations_of(node);
  require(node.real("clip", 1) > 0, "its clip is not positive");
}

// The directions of a node that are computed together.
class Directions {
 public:
  Directions(Call& call, int first, int count, std::optional<Value> active)
      : c_(call), b_(call.b), first_(first), count_(count), active_(active) {
    require(b_.rank(c_[kX]) == 3 && b_.rank(c_[kRecurrentWeights]) == 3, "it needs rank 3");
    size_ = b_.shape(c_[kRecurrentWeights]).back();
    require(c_.node.integer("hidden_size", size_) == size_, "its weights do not fit hidden_size");
  }

  Unfolded run(const Functions& functions) {
    if (c_.node.op == "RNN") return compose::rnn(b_, layer(1), clipped(functions[0]));
    return c_.node.op == "GRU" ? gru(functions) : lstm(functions);
  }

 private:
  Unfolded gru(const Functions& functions) {
    compose::Gru cell{clipped(functions[0]), clipped(functions[1])};
    if (!c_.node.flag("linear_before_reset")) return compose::gru(b_, layer(3), cell);
    cell.bias_before_reset = part(vectors(kBias, 6), 5, 1);
    return compose::gru(b_, layer(3, /*biases_kept_apart=*/1), cell);
  }

  Unfolded lstm(const Functions& functions) {
    const auto gate = [&](int position) {
      compose::Lstm::Gate made{position, clipped(functions[0])};
      if (c_.has(kPeepholes)) made.peephole = part(vectors(kPeepholes, 3), position, 1);
      return made;
    };
    compose::Lstm cell{state(kCell), gate(0),     gate(2), {3, clipped(functions[1])},
                       gate(1),      functions[2]};
    if (c_.node.flag("input_forget")) cell.forget.reset();
    cell.returns_cell = c_.node.has_output(2);
    return compose::lstm(b_, layer(4), cell);
  }

  Activation clipped(const Function& function) const {
    return [function, limit = c_.node.real("clip", INFINITY)](Builder& b, Value x) {
      return function(b, compose::clip(b, x, -limit, limit));
    };
  }

  // The recurrent biases are added to the inputs too, but for those of the last few gates.
  compose::Layer layer(int64_t gates, int64_t biases_kept_apart = 0) {
    const auto add_biases = [&](Value rows) {
      if (!c_.has(kBias)) return rows;
      const Value biases = vectors(kBias, 2 * gates);
      const Value recurrent = b_.pad(part(biases, gates, gates - biases_kept_apart), {0, 0, 0},
                                     {0, 0, biases_kept_apart * size_});
      const Value sum = c_.apply(Fn::kAdd, part(biases, 0, gates), recurrent);
      return c_.apply(Fn::kAdd, rows, b_.reshape(sum, {b_.shape(rows).back()}));
    };
    return {compose::input_products(b_, c_[kX], own(c_[kWeights]), batch_first(), add_biases),
            own(c_[kRecurrentWeights]), state(kHidden),
            first_ > 0 || c_.node.text("direction", "") == "reverse", active_};
  }

  bool batch_first() const { return c_.node.flag("layout"); }

  Value own(Value x) {
    require(b_.rank(x) > 0 && b_.shape(x)[0] == direction_count(c_.node), "an input of shape ",
            b_.shape(x), " does not fit its directions");
    return compose::slice_axis(b_, x, 0, first_, count_);
  }

  // An input that is zero if it is absent.
  Value optional(Input input, const Shape& shape, bool swaps_leading_axes = false) {
    if (!c_.has(input)) return b_.broadcast(b_.scalar(0.0F), shape);
    const Value value = own(swaps_leading_axes ? b_.transpose(c_[input], {1, 0, 2}) : c_[input]);
    require(b_.shape(value) == shape, "input ", static_cast<int>(input), " has the shape ",
            b_.shape(c_[input]));
    return value;
  }

  Value state(Input input) {
    return optional(input, {count_, b_.shape(c_[kX])[batch_first() ? 0 : 1], size_}, batch_first());
  }

  Value vectors(Input input, int64_t count) {
    return compose::insert_axis(b_, optional(input, {count_, count * size_}), 1);
  }

  Value part(Value all, int64_t first, int64_t count) {
    return compose::slice_axis(b_, all, -1, first * size_, count * size_);
  }

  Call& c_;
  Builder& b_;
  int first_;
  int count_;
  std::optional<Value> active_;
  int64_t size_ = 0;
};

// The lengths as [batch, 1]. Looking them up fails the run if one is out of range, as the CPU does.
Value checked_lengths(Call& c, Size steps, Size batch) {
  require(c.b.shape(c[kLengths]) == Shape{batch}, "it needs one length for each batch row");
  const Value valid =
      compose::positions_along(c.b, c.b.broadcast(c.b.scalar(0.0F), {steps + 1}), 0, DType::kI32);
  const Value indices = c.select(c.with(Fn::kLess, c[kLengths], 0),
                                 c.b.size(steps + 1, c.b.type(c[kLengths])), c[kLengths]);
  return c.b.reshape(c.b.gather(valid, indices, 0), {batch, 1});
}

Value recurrent(Call& c) {
  Builder& b = c.b;
  const bool batch_first = c.node.flag("layout");
  require(b.rank(c[kX]) == 3, "it needs rank 3");
  const Size steps = b.shape(c[kX])[batch_first ? 1 : 0];
  const Size batch = b.shape(c[kX])[batch_first ? 0 : 1];
  std::optional<Value> active;
  // The last states of a sequence without steps are zero, whatever the first were.
  std::optional<Value> has_steps;
  if (steps == 0) {
    has_steps = b.scalar(int64_t{0}, DType::kBool);
  } else if (c.has(kLengths)) {
    const Value lengths = checked_lengths(c, steps, batch);
    const Value like = b.broadcast(b.scalar(0.0F), {steps, 1, 1, 1});
    active = c.apply(Fn::kLess, compose::positions_along(b, like, 0, DType::kI32), lengths);
    has_steps = c.apply(Fn::kLess, compose::scalar_like(b, lengths, 0), lengths);
  }

  const std::vector<Functions> functions = activations_of(c.node);
  const bool are_alike = functions.front() == functions.back();
  Unfolded all =
      Directions(c, 0, are_alike ? direction_count(c.node) : 1, active).run(functions[0]);
  if (!are_alike) {
    const Unfolded back = Directions(c, 1, 1, active).run(functions[1]);
    all.sequence = b.concat({all.sequence, back.sequence}, 1);
    for (size_t i = 0; i < all.last_states.size(); ++i) {
      all.last_states[i] = b.concat({all.last_states[i], back.last_states[i]}, 0);
    }
  }

  const auto output = [&](Value x, std::optional<Value> mask, const Axes& batch_first_order) {
    if (mask) x = c.select(*mask, x, b.scalar(0.0F));
    return batch_first ? b.transpose(x, batch_first_order) : x;
  };
  for (size_t i = 0; i < all.last_states.size(); ++i) {
    c.further_outputs[i + 1] = output(all.last_states[i], has_steps, {1, 0, 2});
  }
  return output(all.sequence, active, {2, 0, 1, 3});
}

// Quantized weights are transposed. They have a scale, and then a zero point, for each direction or
// for each sum.
Value dequantized(Call& c, Input weights, size_t scales) {
  Builder& b = c.b;
  const Value stored = b.transpose(c[weights], {0, 2, 1});
  const auto by_sum = [&](Value x) {
    return b.reshape(b.cast(x, DType::kF32), {b.shape(stored)[0], -1, 1});
  };
  const compose::Quantization levels{b.type(stored), by_sum(c[scales]), by_sum(c[scales + 1])};
  return compose::steps_to_real(b, compose::stored_to_steps(b, stored, levels), levels);
}

Value quantized_lstm(Call& c) {
  c.inputs[kWeights] = dequantized(c, kWeights, kPeepholes + 1);
  c.inputs[kRecurrentWeights] = dequantized(c, kRecurrentWeights, kPeepholes + 3);
  return recurrent(c);
}

Operator layer_operator(Operator op) {
  op = std::move(op).limited(
      check, "no activation parameters that ONNX and ONNX Runtime read differently");
  op.needs_first_output = false;
  return op;
}

}  // namespace

Operators recurrent_operators() {
  return {
      layer_operator({"GRU", 7, 22, kFloat, recurrent}),
      layer_operator({"LSTM", 7, 22, kFloat, recurrent}),
      layer_operator({"RNN", 7, 22, kFloat, recurrent}),
      layer_operator({"com.microsoft.DynamicQuantizeLSTM", 1, 1, kFloat, quantized_lstm}),
  };
}

}  // namespace clpace::ort
