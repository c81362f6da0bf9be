// The operations that combine many elements into each result.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/builder.h"

namespace clpace {
namespace {

constexpr int64_t kMaxWindowParameter = 1U << 15U;
// Kernels visit the padding too, so a larger window would stall the device even on a tiny image.
constexpr int64_t kMaxPoolTaps = 1U << 20U;

Size window_positions(Size size, const op::Slide& slide, bool round_up) {
  const auto [least, most] = std::minmax({slide.size, slide.stride, slide.dilation});
  const auto [crop, pad] = std::minmax({slide.pad_before, slide.pad_after});
  require(least >= 1, "window sizes, strides and dilations must be positive");
  require(most <= kMaxWindowParameter && crop >= -kMaxWindowParameter &&
              pad <= kMaxWindowParameter && size <= kMaxElements,
          "the window is too large");
  const Size room = size + slide.pad_before + slide.pad_after - slide.span();
  require(room >= (round_up ? 1 - slide.stride : 0), "the window is larger than the padded input");
  if (!round_up) return room / slide.stride + 1;
  const Size last = ceil_div(room, slide.stride);
  return last * slide.stride < size + slide.pad_before ? last + 1 : last;
}

Size spread_positions(Size size, int64_t spread, const op::Slide& slide) {
  require(spread >= 1 && spread <= kMaxWindowParameter, "invalid stride");
  return window_positions((size - 1) * spread + 1, slide, false);
}

Axes sorted_axes(const Builder& builder, Value x, Axes axes) {
  for (int& axis : axes) axis = builder.axis_of(x, axis);
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

float result_over_nothing(op::Reduce::Kind kind) {
  switch (kind) {
    case op::Reduce::Kind::kSum:
      return 0;
    case op::Reduce::Kind::kProduct:
      return 1;
    case op::Reduce::Kind::kMax:
      return -INFINITY;
    case op::Reduce::Kind::kMin:
      return INFINITY;
    default:
      decline("the reduction has no value over an empty axis");
  }
}

bool suits(op::Attention::Mask::Kind kind, DType type) {
  using Kind = op::Attention::Mask::Kind;
  if (kind == Kind::kBias) return type == DType::kF32;
  if (kind == Kind::kFalse || kind == Kind::kTrue) return !is_float(type);
  return type == DType::kI32;
}

// With size 1 on the axes along which it is broadcast.
Constant without_repeats(Constant constant) {
  View& view = constant.view;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = std::min<Size>(view.shape[axis], 1);
  }
  return constant;
}

}  // namespace

Value Builder::conv(Value image, Value filter, op::Conv conv) {
  require_float(image, conv.depth ? 5 : 4);
  require_float(filter, rank(image));
  const Shape taps = shape(filter);
  for (size_t i = 0; i < 2; ++i) conv.window[i].size = taps[taps.size() - 4 + i];
  return conv.depth ? conv_slices(image, filter, conv, *conv.depth)
                    : conv_images(image, filter, conv);
}

Value Builder::conv_slices(Value volume, Value filter, op::Conv conv, op::Depth depth) {
  const Shape in = shape(volume);
  const Shape taps = shape(filter);
  depth.slide.size = taps[0];
  depth.input_size = in[1];
  depth.output_size = spread_positions(in[1], depth.spread, depth.slide);
  const bool keeps_slices_apart = taps[0] == 1 && depth.slide.stride == 1 && depth.spread == 1 &&
                                  depth.slide.pad_before == 0 && depth.slide.pad_after == 0;
  conv.depth = keeps_slices_apart ? std::nullopt : std::optional(depth);
  require(in[1] > 0, "the volume is empty");
  const Value images = reshape(volume, {in[0] * in[1], in[2], in[3], in[4]});
  const Value lines = reshape(filter, {taps[0] * taps[1], taps[2], taps[3], taps[4]});
  const Value slices = conv_images(images, lines, conv);
  const Shape out = shape(slices);
  return reshape(slices, {in[0], depth.output_size, out[1], out[2], out[3]});
}

Value Builder::conv_images(Value image, Value filter, op::Conv conv) {
  Shape in = shape(image);
  const Shape taps = shape(filter);
  require(conv.groups >= 1 && conv.groups <= in[3] && taps[2] * conv.groups == in[3] &&
              taps[3] % conv.groups == 0,
          "the filter ", taps, " in ", conv.groups, " groups does not fit the input ", in);
  const op::Depth depth = conv.depth.value_or(op::Depth());
  Shape result = {in[0] / depth.input_size * depth.output_size, 0, 0, taps[3]};
  for (size_t i = 0; i < 2; ++i) {
    result[i + 1] = spread_positions(in[i + 1], conv.spread[i], conv.window[i]);
  }
  if (conv.groups > 1 && taps[2] == 1 && taps[3] > conv.groups) {
    // Repeating each channel turns a depth multiplier into a plain depthwise convolution.
    image = broadcast(reshape(image, {in[0], in[1], in[2], in[3], 1}),
                      {in[0], in[1], in[2], in[3], taps[3] / conv.groups});
    conv.groups = in[3] = taps[3];
    image = reshape(image, in);
  }
  return add(conv, {image, filter}, DType::kF32, result);
}

Value Builder::matmul(Value a, Value b) {
  require_float(a);
  require_float(b);
  const Shape left = shape(a);
  const Shape right = shape(b);
  require(left.size() >= 2 && right.size() >= 2 && left.back() == right[right.size() - 2],
          "cannot multiply ", left, " by ", right);
  const Shape batch =
      broadcast_shapes({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  const Shape flat_batch = batch.size() > 2 ? Shape{element_count(batch)} : batch;
  const auto stack = [](Shape leading, Size rows, Size columns) {
    leading.insert(leading.end(), {rows, columns});
    return leading;
  };
  const Size m = left[left.size() - 2];
  const Size k = left.back();
  const Size n = right.back();
  if (k == 0) return filled(stack(batch, m, n), 0);
  a = reshape(broadcast(a, stack(batch, m, k)), stack(flat_batch, m, k));
  b = reshape(broadcast(b, stack(batch, k, n)), stack(flat_batch, k, n));
  return reshape(add(op::MatMul{}, {a, b}, DType::kF32, stack(flat_batch, m, n)),
                 stack(batch, m, n));
}

Value Builder::pool(Value image, const op::Pool& pool, bool round_up) {
  require_float(image, 4);
  Shape result = shape(image);
  bool global = true;
  for (size_t i = 0; i < 2; ++i) {
    const op::Slide& slide = pool.window[i];
    const Size size = result[i + 1];
    result[i + 1] = window_positions(size, slide, round_up);
    global &= stays_equal(slide.size, size) && slide.span() == size && slide.pad_before == 0 &&
              result[i + 1] == 1;
  }
  require(global || pool.window[0].size * pool.window[1].size <= kMaxPoolTaps,
          "the window is too large");
  if (!global) return add(pool, {image}, DType::kF32, result);
  const bool is_max = pool.kind == op::Pool::Kind::kMax;
  return reduce(image, is_max ? op::Reduce::Kind::kMax : op::Reduce::Kind::kMean, {1, 2}, true);
}

Value Builder::reduce(Value x, op::Reduce::Kind kind, const Axes& axes, bool keep_axes) {
  require_float(x);
  const op::Reduce reduce{kind, sorted_axes(*this, x, axes)};
  const bool gives_index =
      kind == op::Reduce::Kind::kFirstArgMax || kind == op::Reduce::Kind::kLastArgMax;
  require(!gives_index || reduce.axes.size() == 1, "arg max takes one axis");
  Shape kept = shape(x);
  Shape dropped = kept;
  for (auto axis = reduce.axes.rbegin(); axis != reduce.axes.rend(); ++axis) {
    kept[*axis] = 1;
    dropped.erase(dropped.begin() + *axis);
  }
  if (element_count(shape(x)) == 0 && element_count(kept) > 0) {
    x = filled(kept, result_over_nothing(kind));
  } else if (gives_index || kept != shape(x)) {
    x = add(reduce, {x}, gives_index ? DType::kI32 : DType::kF32, kept);
  }
  return keep_axes ? x : reshape(x, dropped);
}

Value Builder::normalize(Value x, const op::Normalize& normalize, const Axes& axes) {
  require_float(x);
  const Axes inner = sorted_axes(*this, x, axes);
  const Axes all = identity_order(rank(x));
  Axes order;
  std::set_difference(all.begin(), all.end(), inner.begin(), inner.end(),
                      std::back_inserter(order));
  Shape rows = permute(shape(x), order);
  rows.push_back(element_count(permute(shape(x), inner)));
  order.insert(order.end(), inner.begin(), inner.end());

  const Value moved = transpose(x, order);
  const Value result = add(normalize, {reshape(moved, rows)}, DType::kF32, rows);
  return transpose(reshape(result, shape(moved)), inverse_order(order));
}

Value Builder::attention(const op::Attention& attention, std::vector<Value> operands) {
  for (size_t i = 0; i < 3; ++i) require_float(operands[i], 4);
  const Shape queries = shape(operands[0]);
  const Shape keys = shape(operands[1]);
  const Shape values = shape(operands[2]);
  require(keys[0] == queries[0] && keys[1] > 0 && queries[1] % keys[1] == 0 &&
              keys[3] == queries[3] && std::equal(keys.begin(), keys.end() - 1, values.begin()),
          "the queries ", queries, ", keys ", keys, " and values ", values, " do not fit together");
  require(std::max(keys[3], values[3]) <= op::Attention::kMostChannels, "a head has more than ",
          op::Attention::kMostChannels, " channels");
  const Shape result = {queries[0], queries[1], queries[2], values[3]};
  if (keys[2] == 0) return filled(result, 0);

  const Shape scores = {queries[0], queries[1], queries[2], keys[2]};
  auto operand = operands.begin() + 3;
  for (const op::Attention::Mask& mask : attention.masks) {
    require(mask.offset >= -kMaxElements && mask.offset <= kMaxElements, "a window is too large");
    if (!mask.has_operand) continue;
    require(broadcast_shapes(shape(*operand), scores) == scores, "the mask ", shape(*operand),
            " does not fit the scores ", scores);
    require(suits(mask.kind, type(*operand)), "a mask cannot be ", name_of(type(*operand)));
    *operand = with_rank(*operand, 4);
    if (const auto known_mask = graph_[*operand].constant)
      *operand = constant(without_repeats(*known_mask));
    ++operand;
  }
  return add(attention, std::move(operands), DType::kF32, result);
}

Value Builder::recurrence(const op::Recurrence& loop, const std::vector<Value>& operands,
                          Size steps, int64_t kept) {
  const Graph& step = *loop.step;
  Size largest = 0;
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    require_float(operands[i], 3);
    require(step[step.outputs[i]].shape == shape(operands[i]), "a step changes a state's shape");
    if (static_cast<int64_t>(i) < kept) largest = std::max(largest, shape(operands[i])[2]);
  }
  const Shape state = shape(operands[0]);
  return add(loop, operands, DType::kF32, {steps, state[0], state[1], kept, largest});
}

Value Builder::resample(Value image, const Taps& rows, const Taps& columns) {
  require_float(image, 4);
  Shape result = shape(image);
  std::vector<Value> operands = {image};
  size_t axis = 1;
  for (const Taps* taps : {&rows, &columns}) {
    const auto entries = static_cast<int64_t>(taps->positions.size());
    require(taps->count >= 1 && entries % taps->count == 0 &&
                taps->weights.size() == taps->positions.size(),
            "the resampling table is malformed");
    for (const int64_t position : taps->positions) {
      require(position >= 0 && position < result[axis], "the resampling reads outside the image");
    }
    const Shape table = {entries / taps->count, taps->count};
    operands.push_back(constant(Constant::of(table, taps->positions, DType::kI32)));
    operands.push_back(constant(Constant::of(table, taps->weights)));
    result[axis++] = table[0];
  }
  return add(op::Resample{}, operands, DType::kF32, result);
}

}  // namespace clpace
