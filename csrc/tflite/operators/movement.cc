// Operators that join, split, pad and rearrange tensors.
#include <algorithm>
#include <numeric>

#include "tflite/operators.h"

namespace clpace::tflite {
namespace {

struct Margins {
  Shape before;
  Shape after;
};

// From an input of shape [axes, 2].
Margins margins(Call& call, int i, size_t axes) {
  const Shape amounts = call.sizes(i, "padding");
  require(amounts.size() == 2 * axes, "its padding does not match its input");
  Margins result;
  for (size_t k = 0; k < amounts.size(); ++k) {
    require(amounts[k] >= 0, "its padding is negative");
    (k % 2 == 0 ? result.before : result.after).push_back(amounts[k]);
  }
  return result;
}

Results pad(Call& call) {
  const Value x = call.carried_input(0);
  const Margins amounts = margins(call, 1, call.b.rank(x));
  const Value fill = call.has_input(2) ? call.carried_input(2) : compose::scalar_like(call.b, x, 0);
  return compose::pad_with(call.b, x, amounts.before, amounts.after, fill);
}

Results mirror_pad(Call& call) {
  const Value x = call.carried_input(0);
  const Margins amounts = margins(call, 1, call.b.rank(x));
  const bool reflects = call.params<params::MirrorPad>().mode == params::MirrorPad::Mode::kReflect;
  for (int axis = 0; axis < call.b.rank(x); ++axis) {
    const int64_t widest = std::max(amounts.before[axis], amounts.after[axis]);
    require(widest == 0 || widest <= call.b.shape(x)[axis] - (reflects ? 1 : 0),
            "its padding is wider than what it mirrors");
  }
  return compose::pad_border(call.b, x, amounts.before, amounts.after,
                             reflects ? compose::Border::kReflect : compose::Border::kSymmetric);
}

// Only the parts that are quantized differently from the result are rounded again.
Results concatenation(Call& call) {
  Builder& b = call.b;
  const auto& params = call.params<params::Concatenation>();
  require(params.activation == params::Activation::kNone, "a fused activation is not supported");
  const abi::Tensor& result = call.output_tensor();
  // The CPU kernel copies int16 as it is.
  const auto levels = result.type == abi::Type::kInt16 ? std::nullopt : levels_of(result);
  std::vector<Value> parts(call.input_count());
  for (int i = 0; i < call.input_count(); ++i) {
    const bool rescales = levels && !(required_levels(call.input_tensor(i)) == *levels);
    parts[i] = rescales ? quantized_steps(b, call.input(i), result) : call.carried_input(i);
  }
  call.mark_exact();
  return b.concat(parts, params.axis);
}

Results pack(Call& call) {
  const int axis = call.params<params::Pack>().axis;
  std::vector<Value> parts(call.input_count());
  for (int i = 0; i < call.input_count(); ++i) {
    parts[i] = compose::insert_axis(call.b, call.carried_input(i), axis);
  }
  return call.b.concat(parts, axis);
}

Results unpack(Call& call) {
  const int axis = call.params<params::Pack>().axis;
  return compose::unstack(call.b, call.carried_input(0), axis, call.output_count());
}

Results split(Call& call) {
  const Value x = call.carried_input(1);
  const int axis = call.b.axis_of(x, call.integer(0, "axis"));
  const int count = call.output_count();
  return compose::split(call.b, x, axis, Shape(count, call.b.shape(x)[axis] / count));
}

// A size of -1 takes the rest.
Results split_v(Call& call) {
  const Value x = call.carried_input(0);
  const int axis = call.b.axis_of(x, call.integer(2, "axis"));
  Shape sizes = call.sizes(1, "list of sizes");
  if (const auto rest = std::find(sizes.begin(), sizes.end(), -1); rest != sizes.end()) {
    *rest = call.b.shape(x)[axis] - std::accumulate(sizes.begin(), sizes.end(), Size(1));
  }
  return compose::split(call.b, x, axis, sizes);
}

Axes listed_axes(Call& call, Value x, std::string_view role) {
  Axes axes;
  for (const int64_t axis : call.integers(1, role)) axes.push_back(call.b.axis_of(x, axis));
  return axes;
}

Results transpose(Call& call) {
  const Value x = call.carried_input(0);
  return call.b.transpose(x, listed_axes(call, x, "permutation"));
}

Results reverse_v2(Call& call) {
  Value x = call.carried_input(0);
  for (const int axis : listed_axes(call, x, "list of axes")) x = compose::reverse(call.b, x, axis);
  return x;
}

Results tile(Call& call) {
  const Value x = call.carried_input(0);
  return compose::tile(call.b, x, call.sizes(1, "list of repeats"));
}

template <Value (*move)(Builder&, Value, int64_t, int64_t)>
Results move_blocks(Call& call) {
  const int size = call.params<params::Block>().size;
  return move(call.b, call.carried_input(0), size, size);
}

// The operands of SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND. A sequence is an image of width 1.
struct BatchMove {
  explicit BatchMove(Call& call)
      : image(call.carried_input(0)),
        block(call.integers(1, "block shape")),
        edges(margins(call, 2, block.size())),
        is_sequence(block.size() == 1) {
    if (is_sequence) {
      image = compose::insert_axis(call.b, image, 2);
      block.push_back(1);
    }
    require(call.b.rank(image) == 4 && block.size() == 2 && block[0] > 0 && block[1] > 0,
            "its block shape does not fit its input");
    for (Shape* amounts : {&edges.before, &edges.after}) {
      amounts->insert(amounts->begin(), 0);
      amounts->resize(4, 0);
    }
  }

  Value result(Builder& b, Value moved) const {
    return is_sequence ? compose::remove_axes(b, moved, {2}) : moved;
  }

  Value image;
  Shape block;
  Margins edges;
  bool is_sequence;
};

Results space_to_batch_nd(Call& call) {
  Builder& b = call.b;
  const BatchMove move(call);
  const Value padded = compose::pad_with(b, move.image, move.edges.before, move.edges.after,
                                         compose::scalar_like(b, move.image, 0));
  const Shape in = b.shape(padded);
  const Shape& block = move.block;
  const int64_t rows = in[1] / block[0];
  const int64_t columns = in[2] / block[1];
  const Value blocks = b.reshape(padded, {in[0], rows, block[0], columns, block[1], in[3]});
  return move.result(b, b.reshape(b.transpose(blocks, {2, 4, 0, 1, 3, 5}),
                                  {in[0] * block[0] * block[1], rows, columns, in[3]}));
}

Results batch_to_space_nd(Call& call) {
  Builder& b = call.b;
  const BatchMove move(call);
  const Shape in = b.shape(move.image);
  const Shape& block = move.block;
  const int64_t batch = in[0] / (block[0] * block[1]);
  const Value blocks = b.reshape(move.image, {block[0], block[1], batch, in[1], in[2], in[3]});
  Shape sizes = {batch, in[1] * block[0], in[2] * block[1], in[3]};
  const Value whole = b.reshape(b.transpose(blocks, {2, 3, 0, 4, 1, 5}), sizes);
  for (const int axis : {1, 2}) sizes[axis] -= move.edges.before[axis] + move.edges.after[axis];
  return move.result(b, b.slice(whole, move.edges.before, Shape(4, 1), sizes));
}

}  // namespace

Operators movement_operators() {
  return {
      {"BATCH_TO_SPACE_ND", 4, batch_to_space_nd},
      {"CONCATENATION", 7, concatenation},
      {"DEPTH_TO_SPACE", 2, move_blocks<compose::depth_to_space>},
      {"MIRROR_PAD", 3, mirror_pad},
      {"PACK", 5, pack},
      {"PAD", 6, pad},
      {"PADV2", 6, pad},
      {"REVERSE_V2", 4, reverse_v2},
      {"SPACE_TO_BATCH_ND", 4, space_to_batch_nd},
      {"SPACE_TO_DEPTH", 2, move_blocks<compose::space_to_depth>},
      {"SPLIT", 5, split},
      {"SPLIT_V", 3, split_v},
      {"TILE", 3, tile},
      {"TRANSPOSE", 9, transpose},
      {"UNPACK", 6, unpack},
  };
}

}  // namespace clpace::tflite
