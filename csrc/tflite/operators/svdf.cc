// SVDF. Each filter remembers its last few responses, and weighs them. `rank` filters make an
// output.
#include "compose/fixed_point.h"
#include "tflite/operators/recurrent.h"

namespace clpace::tflite {
namespace {

enum Input { kX, kFilters, kTimeWeights, kBias, kState };

// [batch, filters]
Value responses_of(Builder& b, Value x, Value filters) {
  require(b.rank(x) == 2 && b.rank(filters) == 2, "its input or its filters do not have rank 2");
  return b.matmul(x, compose::transpose_matrices(b, filters));
}

// Moves the responses into the state, and returns the weighted sums of that, times `scale`.
Value remember_and_weigh(Call& call, Value responses, Value weights, float scale = 1) {
  Builder& b = call.b;
  const int64_t rank = call.params<params::Svdf>().rank;
  const int64_t batch = b.shape(responses)[0];
  const int64_t filters = b.shape(responses)[1];
  require(b.rank(weights) == 2 && b.shape(weights)[0] == filters && rank > 0 && filters % rank == 0,
          "its weights do not fit each other or its rank");
  const int64_t memory = b.shape(weights)[1];

  const Value past = b.reshape(call.state(kState), {batch, filters, memory});
  const Value present = b.concat(
      {compose::slice_axis(b, past, -1, 1, memory - 1), compose::insert_axis(b, responses, 2)}, -1);
  call.set_state(kState, present);
  const Value terms =
      b.apply(Fn::kMul, {present, compose::with_scalar(b, Fn::kMul, weights, scale)});
  const Value sums = b.reduce(b.reshape(terms, {batch, filters / rank, rank * memory}),
                              op::Reduce::Kind::kSum, {2}, false);
  if (!call.has_input(kBias)) return sums;
  const Value bias = b.reshape(b.cast(call.stored_input(kBias), DType::kF32), {filters / rank});
  return b.apply(Fn::kAdd, {sums, compose::with_scalar(b, Fn::kMul, bias, scale)});
}

Value float_svdf(Call& call) {
  require_floats(call, {kX, kState});
  if (call.has_input(kBias)) require_floats(call, {kBias});
  const Value responses = responses_of(call.b, call.input(kX), float_weights(call, kFilters, 2));
  const Value sums = remember_and_weigh(call, responses, float_weights(call, kTimeWeights, 2));
  return activation_of(call.params<params::Svdf>().activation)(call.b, sums);
}

// The CPU demands a ReLU, and leaves it to the output's range.
Value integer_svdf(Call& call) {
  Builder& b = call.b;
  require(call.params<params::Svdf>().activation == params::Activation::kRelu,
          "in int8, its activation must be ReLU");
  const float input_scale = single_levels(call.input_tensor(kX), abi::Type::kInt8).scales[0];
  const float output_scale = single_levels(call.output_tensor(), abi::Type::kInt8).scales[0];
  const float state_scale = symmetric_scale(call, kState, abi::Type::kInt16);
  const float into_state = input_scale * symmetric_scale(call, kFilters) / state_scale;
  const float into_output =
      state_scale * symmetric_scale(call, kTimeWeights, abi::Type::kInt16) / output_scale;

  const Value products = responses_of(b, call.computed_input(kX), call.computed_input(kFilters));
  const Value responses =
      compose::saturated(b, compose::rescale(b, compose::whole(b, products), {into_state}));
  const Value sums = remember_and_weigh(call, b.cast(responses, DType::kF32),
                                        call.computed_input(kTimeWeights), into_output);
  return call.saturate(b.apply(Fn::kRoundHalfAway, {sums}), params::Activation::kNone);
}

}  // namespace

Results svdf(Call& call) {
  return call.input_tensor(kX).type == abi::Type::kInt8 ? integer_svdf(call) : float_svdf(call);
}

}  // namespace clpace::tflite
