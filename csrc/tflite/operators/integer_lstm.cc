// The LSTM with int8 data and a 16-bit cell. It follows the CPU's fixed-point arithmetic to the
// bit, because a rounding that goes the other way comes back in every later step and call.
#include <algorithm>
#include <cmath>

#include "compose/fixed_point.h"
#include "tflite/operators/recurrent.h"

namespace clpace::tflite {
namespace {

using compose::saturated;
using compose::Step;
using compose::whole;
using compose::with_scalar;
using Gate = LstmInputs::Gate;

// A gate's sum has 3 integer bits of 15.
constexpr int kSumBits = 3;
constexpr float kSumScale = 0x1p-12F;

Value add(Builder& b, Value x, Value y) { return b.apply(Fn::kAdd, {x, y}); }
Value times(Builder& b, Value x, Value y) { return b.apply(Fn::kMul, {x, y}); }

class IntegerLstm {
 public:
  IntegerLstm(Call& call, const LstmInputs& inputs, const params::LstmCell& params)
      : call_(call), outer_(call.b), inputs_(inputs), params_(params), gates_(inputs.gates(call)) {
    const std::vector<int>& intermediates = call.node().intermediates;
    require(intermediates.size() == 5, "in int8, only the form with a 16-bit cell is supported");
    require(!inputs.has_norms(call), "in int8, layer normalization is not supported");
    output_ = single_levels(call.model().tensor(intermediates[4]), abi::Type::kInt8);
    hidden_ = single_levels(call.input_tensor(inputs.hidden), abi::Type::kInt8);
    require(
        levels_of(call.output_tensor()) == hidden_ && call.output_tensor().type == abi::Type::kInt8,
        "its output is not quantized as its state is");
    cell_scale_ = symmetric_scale(call_, inputs.cell(), abi::Type::kInt16);
    cell_bits_ = 15 + std::ilogb(cell_scale_);
    require(cell_scale_ == std::ldexp(1.0F, cell_bits_ - 15) && cell_bits_ >= 0 && cell_bits_ <= 6,
            "its cell has the scale ", cell_scale_);
  }

  compose::Unfolded run(const Direction& direction) {
    Builder& b = outer_;
    const Value recurrent = of_all_gates(inputs_.recurrent_weights());
    size_ = b.shape(recurrent)[1] / static_cast<int64_t>(gates_.size());
    const int64_t hidden_size = b.shape(recurrent)[2];
    const int64_t batch = direction.batch(b);
    weights_ = compose::transpose_matrices(b, recurrent);
    const Value sums = input_sums(direction);
    sums_ = compose::split(b, sums, -1, Shape(gates_.size(), size_));
    sigmoid_ = b.constant(compose::sigmoid_table(kSumBits));
    tanh_ = b.constant(compose::tanh_table(kSumBits));
    cell_tanh_ = b.constant(compose::tanh_table(cell_bits_));

    const bool projects = call_.has_input(inputs_.projection());
    require(projects ? call_.input_shape(inputs_.projection()) == Shape{hidden_size, size_}
                     : hidden_size == size_,
            "its two states do not fit each other");
    compose::TimeLoop loop{[&](const Step& step) { return next_states(step, projects); },
                           {layer_state(call_, inputs_.hidden, batch, hidden_size),
                            layer_state(call_, inputs_.cell(), batch, size_)},
                           b.shape(sums)[0],
                           direction.backwards,
                           element_count(b.shape(recurrent))};
    return compose::unfold(b, loop);
  }

 private:
  // [1, sums, size], in steps.
  Value of_all_gates(int first) const {
    std::vector<Value> parts;
    for (const Gate gate : gates_) {
      parts.push_back(call_.computed_input(first + gate));
      require(outer_.rank(parts[0]) == 2 && outer_.shape(parts.back()) == outer_.shape(parts[0]),
              "its gates differ in size");
    }
    return compose::insert_axis(outer_, outer_.concat(parts, 0), 0);
  }

  Value vector(int input, int64_t size) const {
    return outer_.reshape(outer_.cast(call_.stored_input(input), DType::kI32), {1, 1, size});
  }

  Value input_sums(const Direction& direction) const {
    Builder& b = outer_;
    const float input_scale = single_levels(call_.input_tensor(0), abi::Type::kInt8).scales[0];
    std::vector<double> factors;
    std::vector<Value> biases;
    for (const Gate gate : gates_) {
      factors.insert(factors.end(), static_cast<size_t>(size_),
                     symmetric_scale(call_, inputs_.weights + gate) * input_scale / kSumScale);
      biases.push_back(b.reshape(vector(inputs_.biases() + gate, size_), {size_}));
    }
    const auto finish = [&](Value rows) {
      return saturated(b,
                       compose::rescale(b, add(b, whole(b, rows), b.concat(biases, 0)), factors));
    };
    return compose::input_products(b, direction.x, of_all_gates(inputs_.weights),
                                   !direction.time_major, finish);
  }

  Value open(const Step& step, Gate gate, const std::vector<Value>& products, Value cell) const {
    Builder& b = step.b;
    const size_t position = gate - gates_[0];
    const float factor =
        symmetric_scale(call_, inputs_.recurrent_weights() + gate) * hidden_.scales[0] / kSumScale;
    const Value recalled = compose::rescale(b, whole(b, products[position]), {factor});
    Value sum = saturated(b, add(b, step.see(sums_[position]), recalled));
    if (gate == Gate::kCandidate) return b.gather(step.see(tanh_), sum, 0);
    if (inputs_.has_peepholes(call_)) {
      const int input = inputs_.peephole(gate);
      const Value seen = times(b, step.see(vector(input, size_)), cell);
      const float scale =
          cell_scale_ * symmetric_scale(call_, input, abi::Type::kInt16) / kSumScale;
      sum = saturated(b, add(b, sum, compose::rescale(b, seen, {scale})));
    }
    return b.gather(step.see(sigmoid_), sum, 0);
  }

  Value next_cell(const Step& step, const std::vector<Value>& products) const {
    Builder& b = step.b;
    const Value cell = b.cast(step.states[1], DType::kI32);
    const Value kept = open(step, Gate::kForget, products, cell);
    const Value admitted =
        gates_[0] == Gate::kInput
            ? open(step, Gate::kInput, products, cell)
            : b.apply(Fn::kSub, {compose::scalar_like(b, kept, INT16_MAX), kept});
    const Value news = times(b, admitted, open(step, Gate::kCandidate, products, cell));
    const Value past = with_scalar(b, Fn::kRoundingShift, times(b, kept, cell), 15);
    const Value next = add(b, past, with_scalar(b, Fn::kRoundingShift, news, 15 + cell_bits_));
    const int limit = limit_in_steps(params_.cell_clip, cell_scale_, INT16_MAX);
    return limit > 0 ? compose::clip(b, next, -limit, limit) : saturated(b, next);
  }

  std::vector<Value> next_states(const Step& step, bool projects) const {
    Builder& b = step.b;
    const std::vector<Value> products = compose::split(
        b, b.matmul(step.states[0], step.see(weights_)), -1, Shape(gates_.size(), size_));
    const Value cell = next_cell(step, products);
    const Value next = b.cast(cell, DType::kF32);
    const Value shown = open(step, Gate::kOutput, products, cell);
    const Value product = times(b, shown, b.gather(step.see(cell_tanh_), cell, 0));
    const Value output = compose::rescale(b, product, {0x1p-30F / output_.scales[0]});
    const float zero = output_.zero_points[0];
    if (!projects) return {as_hidden(b, with_scalar(b, Fn::kAdd, output, zero), 0), next};
    // Before a projection, the CPU subtracts the zero point to store a value.
    return {projected(step, compose::clip(b, output, INT8_MIN + zero, INT8_MAX + zero)), next};
  }

  Value projected(const Step& step, Value output) const {
    Builder& b = step.b;
    const Value matrix = compose::transpose_matrices(
        outer_, compose::insert_axis(outer_, call_.computed_input(inputs_.projection()), 0));
    Value sums = whole(b, b.matmul(b.cast(output, DType::kF32), step.see(matrix)));
    if (call_.has_input(inputs_.projection_bias())) {
      sums = add(b, sums, step.see(vector(inputs_.projection_bias(), b.shape(sums).back())));
    }
    const float scale = hidden_.scales[0];
    const float factor = symmetric_scale(call_, inputs_.projection()) * output_.scales[0] / scale;
    const Value stored =
        with_scalar(b, Fn::kAdd, compose::rescale(b, sums, {factor}), hidden_.zero_points[0]);
    return as_hidden(b, stored, limit_in_steps(params_.projection_clip, scale, INT8_MAX));
  }

  // The steps of the hidden state that stores these numbers, within a limit unless that is zero.
  Value as_hidden(Builder& b, Value stored, int limit) const {
    stored = compose::clip(b, stored, limit > 0 ? -limit : INT8_MIN, limit > 0 ? limit : INT8_MAX);
    return b.cast(with_scalar(b, Fn::kSub, stored, hidden_.zero_points[0]), DType::kF32);
  }

  static int limit_in_steps(float limit, float scale, float most) {
    return limit > 0 ? static_cast<int>(std::min(limit / scale, most)) : 0;
  }

  Call& call_;
  // The layer's own graph, where a step's may be another.
  Builder& outer_;
  const LstmInputs& inputs_;
  const params::LstmCell& params_;
  std::vector<Gate> gates_;
  // Of the output before any projection, and of the hidden state.
  Levels output_, hidden_;
  float cell_scale_ = 1;
  int cell_bits_ = 0;
  int64_t size_ = 0;
  Value weights_ = 0;
  std::vector<Value> sums_;
  Value sigmoid_ = 0, tanh_ = 0, cell_tanh_ = 0;
};

}  // namespace

compose::Unfolded integer_lstm(Call& call, const Direction& direction, const LstmInputs& inputs,
                               const params::LstmCell& params) {
  return IntegerLstm(call, inputs, params).run(direction);
}

}  // namespace clpace::tflite
