// Operators that pick elements by position.
#include <algorithm>

#include "tflite/operators.h"
#include "tflite/weights.h"

namespace clpace::tflite {
namespace {

bool has_bit(unsigned mask, unsigned position) { return ((mask >> position) & 1U) != 0; }

// A size of -1 takes the rest of the axis.
Results slice(Call& call) {
  const Value x = call.carried_input(0);
  const Shape shape = call.b.shape(x);
  const Shape starts = call.sizes(1, "start");
  Shape sizes = call.sizes(2, "size");
  require(starts.size() == shape.size() && sizes.size() == shape.size(),
          "its start and size do not match its input");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = shape[axis] - starts[axis];
  }
  return call.b.slice(x, starts, Shape(shape.size(), 1), sizes);
}

// Where a Python slice with this step starts or stops, for a bound that may lie outside the axis.
Size clamp_bound(Size bound, Size size, int64_t step) {
  const int64_t back = step < 0 ? 1 : 0;
  return std::clamp<Size>(bound < 0 ? bound + size : bound, -back, size - back);
}

// NumPy's basic indexing. Bit i of each mask says what kind of item the i-th is.
Results strided_slice(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::StridedSlice>();
  const Shape begins = call.sizes(1, "start");
  const Shape ends = call.sizes(2, "end");
  const Shape steps = call.integers(3, "stride");
  const int count = static_cast<int>(begins.size());
  require(ends.size() == begins.size() && steps.size() == begins.size() && count < 31,
          "its start, end and stride differ in length");
  require((params.ellipsis_mask & (params.ellipsis_mask - 1)) == 0, "it has two ellipses");

  Value x = call.carried_input(0);
  int axis = 0;
  for (int i = 0; i < count; ++i) {
    const auto is_set = [&](unsigned mask) { return has_bit(mask, i); };
    if (is_set(params.ellipsis_mask)) {
      int later_axes = 0;
      for (int k = i + 1; k < count; ++k) later_axes += has_bit(params.new_axis_mask, k) ? 0 : 1;
      require(axis + later_axes <= b.rank(x), "it has more indices than axes");
      axis = b.rank(x) - later_axes;
      continue;
    }
    if (is_set(params.new_axis_mask)) {
      x = compose::insert_axis(b, x, axis++);
      continue;
    }
    const Size size = b.shape(x)[b.axis_of(x, axis)];
    const int64_t step = steps[i];
    require(step != 0, "its stride is 0");
    const Size first = step > 0 ? Size(0) : size - 1;
    const Size start = is_set(params.begin_mask) ? first : clamp_bound(begins[i], size, step);
    if (is_set(params.shrink_axis_mask)) {
      require(step > 0, "it takes a single index with a negative stride");
      x = compose::remove_axes(b, compose::slice_axis(b, x, axis, start, 1), {axis});
      continue;
    }
    const Size end = params.end_is_offset ? ends[i] + start : ends[i];
    const Size beyond = step > 0 ? size : Size(-1);
    const Size stop = is_set(params.end_mask) ? beyond : clamp_bound(end, size, step);
    const Size distance = std::max<Size>(step > 0 ? stop - start : start - stop, 0);
    const Size taken = ceil_div(distance, std::abs(step));
    x = compose::slice_axis(b, x, axis++, taken > 0 ? start : Size(0), taken, step);
  }
  return x;
}

int64_t product(const Shape& shape, int begin, int end) {
  return element_count(Shape(shape.begin() + begin, shape.begin() + end));
}

// Row-major positions among `sizes`. A coordinate outside its own axis gives a position outside
// them all, so that the gather fails as the CPU kernel does.
Value flat_positions(Builder& b, const std::vector<Value>& coordinates, const Shape& sizes) {
  const auto number = [&](int64_t value) { return b.scalar(value, b.type(coordinates[0])); };
  Value position = number(0);
  Value outside = b.scalar(0, DType::kBool);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Value index = coordinates[i];
    position = b.apply(Fn::kAdd, {b.apply(Fn::kMul, {position, number(sizes[i])}), index});
    outside = b.apply(Fn::kOr, {outside, b.apply(Fn::kLess, {index, number(0)})});
    outside = b.apply(Fn::kOr, {outside, b.apply(Fn::kLessEqual, {number(sizes[i]), index})});
  }
  return b.apply(Fn::kSelect, {outside, number(element_count(sizes)), position});
}

Value indices_in(Call& call, int i) {
  const Value indices = call.input(i);
  return call.b.type(indices) == DType::kI16 ? call.b.cast(indices, DType::kI32) : indices;
}

// The CPU kernels fail on a negative index.
Value pick(Builder& b, Value data, Value indices, int axis) {
  return b.gather(data, indices, axis, op::Gather::Negative::kOutOfRange);
}

Results gather(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::Gather>();
  const Value data = call.carried_input(0);
  const Value indices = indices_in(call, 1);
  const int axis = b.axis_of(data, params.axis);
  const int shared = params.batch_dims + (params.batch_dims < 0 ? b.rank(indices) : 0);
  if (shared == 0) return pick(b, data, indices, axis);

  // Each item of the batch has its own indices, so the batch and the axis are indexed as one.
  const Shape in = b.shape(data);
  const Shape picks = b.shape(indices);
  require(shared > 0 && shared <= axis && shared <= b.rank(indices) &&
              std::equal(in.begin(), in.begin() + shared, picks.begin()),
          "its batch axes do not match");
  const int64_t batch = product(in, 0, shared);
  const int64_t outer = product(in, shared, axis);
  const int64_t inner = product(in, axis + 1, b.rank(data));
  const Value grouped = b.transpose(b.reshape(data, {batch, outer, in[axis], inner}), {1, 0, 2, 3});
  const Value own = b.reshape(indices, {batch, product(picks, shared, b.rank(indices))});
  const Value items = compose::positions_along(b, own, 0, b.type(indices));
  const Value picked = b.gather(b.reshape(grouped, {outer, batch * in[axis], inner}),
                                flat_positions(b, {items, own}, {batch, in[axis]}), 1);

  Shape shape(in.begin(), in.begin() + axis);
  shape.insert(shape.end(), picks.begin() + shared, picks.end());
  shape.insert(shape.end(), in.begin() + axis + 1, in.end());
  return b.reshape(b.transpose(picked, {1, 0, 2, 3}), shape);
}

// The last axis of the indices holds coordinates on the data's first axes.
Results gather_nd(Call& call) {
  Builder& b = call.b;
  const Value data = call.carried_input(0);
  const Value indices = indices_in(call, 1);
  const Shape in = b.shape(data);
  const int64_t depth = b.shape(indices)[b.axis_of(indices, -1)];
  require(depth > 0 && depth <= b.rank(data), "its indices do not match its data");

  const std::vector<Value> coordinates = compose::unstack(b, indices, -1, depth);
  const Shape indexed(in.begin(), in.begin() + depth);
  Shape rows(in.begin() + depth - 1, in.end());
  rows[0] = element_count(indexed);
  return b.gather(b.reshape(data, rows), flat_positions(b, coordinates, indexed), 0);
}

// A quantized table may give float rows.
Results embedding_lookup(Call& call) {
  const abi::Tensor& table = call.input_tensor(1);
  const bool converts = table.type != call.output_tensor().type;
  require(!converts || table.type != abi::Type::kUInt8 || is_blockwise(table),
          "a uint8 table must give uint8 rows");
  const Value rows = converts ? call.input(1) : call.carried_input(1);
  return pick(call.b, rows, call.input(0), 0);
}

Results one_hot(Call& call) {
  Builder& b = call.b;
  const int axis = call.params<params::OneHot>().axis;
  const Value indices = call.input(0);
  const Value is_hot = compose::one_hot(b, indices, axis, call.integer(1, "depth"));
  return b.apply(Fn::kSelect, {is_hot, b.reshape(call.carried_input(2), {}),
                               b.reshape(call.carried_input(3), {})});
}

}  // namespace

Operators indexing_operators() {
  return {
      {"EMBEDDING_LOOKUP", 6, embedding_lookup},
      {"GATHER", 8, gather},
      {"GATHER_ND", 6, gather_nd},
      {"ONE_HOT", 1, one_hot},
      {"SLICE", 8, slice},
      {"STRIDED_SLICE", 8, strided_slice},
  };
}

}  // namespace clpace::tflite
