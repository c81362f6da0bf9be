// The attention operators that ONNX Runtime's transformer optimizer and model builder write.
#include <algorithm>
#include <cfloat>

#include "ort/operators/heads.h"
#include "ort/operators/layers.h"

namespace clpace::ort {
namespace {

void require_known_attributes(const Node& node, const char* names) {
  const std::vector<std::string> known = split(names, ' ');
  for (const auto& entry : node.attributes) {
    require(std::count(known.begin(), known.end(), entry.first) > 0, "the attribute ", entry.first,
            " is not implemented");
  }
}

bool may_have_rank(const Tensor* tensor, size_t least, size_t most) {
  return !tensor || !tensor->shape ||
         (tensor->shape->size() >= least && tensor->shape->size() <= most);
}

// A padding mask has a flag for each key, or else each batch's end, or all ends and then all
// starts.
void add_padding(Call& c, compose::Attention& attention, Value mask, const Shape& keys) {
  Mask padding{Mask::Kind::kFalse, c.node.real("mask_filter_value", -10000), true};
  const Shape shape = c.b.shape(mask);
  if (shape == Shape{keys[0]}) {
    padding.kind = Mask::Kind::kFromLength;
    mask = per_batch(c, mask);
  } else if (shape == Shape{2 * keys[0]}) {
    const std::vector<Value> bounds =
        compose::split(c.b, per_batch(c, mask), 0, {keys[0], keys[0]});
    const Value row = c.b.broadcast(bounds[0], {keys[0], 1, 1, keys[2]});
    const Value key = compose::positions_along(c.b, row, 3, c.b.type(mask));
    mask = c.apply(Fn::kAnd, c.apply(Fn::kLess, key, bounds[0]),
                   c.apply(Fn::kLessEqual, bounds[1], key));
  } else {
    require(shape.size() == 2 || shape.size() == 3, "a mask of the shape ", shape,
            " is not implemented");
    mask = c.b.reshape(mask, {shape[0], 1, shape.size() == 3 ? shape[1] : Size(1), shape.back()});
  }
  attention.add_mask(padding, mask);
}

// The CPU provider hides nothing from the last query, even if there are more new keys than queries.
void add_causality(Call& c, compose::Attention& attention, Size queries, Size past, Size keys) {
  std::optional<Value> further;
  if (past + queries < keys) {
    std::vector<int64_t> reach(host_elements(queries), 0);
    reach.back() = keys;
    further = c.b.constant(Constant::of({queries, 1}, reach, DType::kI32));
  }
  attention.add_mask({Mask::Kind::kAfter, -FLT_MAX, false, past}, further);
}

// What Attention and MultiHeadAttention do with their heads. Both have the bias as input 5.
Value attend(Call& c, Value queries, Value keys, Value values, Size past, size_t padding) {
  compose::Attention attention = attention_of(c, queries);
  if (c.has(padding)) add_padding(c, attention, c[padding], c.b.shape(keys));
  if (const Size count = c.b.shape(queries)[2]; c.node.flag("unidirectional") && count > 1) {
    add_causality(c, attention, count, past, c.b.shape(keys)[2]);
  }
  if (c.has(5)) attention.add_mask({Mask::Kind::kBias}, c[5]);
  return compose::join_heads(c.b, attention.of(c.b, queries, keys, values));
}

void check_self_attention(const Node& node) {
  require_at_most(node, 6, 2);
  require_known_attributes(node,
                           "do_rotary mask_filter_value num_heads past_present_share_buffer "
                           "qkv_hidden_sizes rotary_embedding_dim scale unidirectional");
  require(!node.flag("do_rotary"), "a rotary embedding is not implemented");
  require(!node.flag("past_present_share_buffer"), "a shared cache is not implemented");
  require(may_have_rank(node.input(3), 1, 3), "a mask of rank 4 is not implemented");
}

// Its past and its present are keys and values, stacked.
Value self_attention(Call& c) {
  const Value packed = c.with_optional(Fn::kAdd, multiply_matrices(c.b, c[0], c[1]), 2);
  require(c.b.rank(packed) == 3, "its input has the shape ", c.b.shape(c[0]));
  const Shape sizes = c.node.integers("qkv_hidden_sizes", Shape(3, c.b.shape(packed)[2] / 3));
  require(sizes.size() == 3, "qkv_hidden_sizes must have three sizes");
  std::vector<Value> heads = compose::split(c.b, packed, 2, sizes);
  for (Value& part : heads) part = heads_of(c, part, "num_heads");
  if (c.has(4)) {
    const std::vector<Value> past = compose::unstack(c.b, c[4], 0, 2);
    for (const size_t i : {1, 2}) heads[i] = c.b.concat({past[i - 1], heads[i]}, 2);
  }
  if (c.node.has_output(1)) {
    c.further_outputs[1] = c.b.concat(
        {compose::insert_axis(c.b, heads[1], 0), compose::insert_axis(c.b, heads[2], 0)}, 0);
  }
  const Size past = c.b.shape(heads[1])[2] - c.b.shape(heads[0])[2];
  return attend(c, heads[0], heads[1], heads[2], past, 3);
}

void check_multi_head_attention(const Node& node) {
  require_at_most(node, 8, 3);
  require_known_attributes(node, "mask_filter_value num_heads scale unidirectional");
  require(node.input(1) && node.input(2) && may_have_rank(node.input(0), 3, 3),
          "packed queries, keys and values are not implemented");
}

// Keys and values that are heads already have had their bias.
Value multi_head_attention(Call& c) {
  std::vector<Value> heads;
  int64_t column = 0;
  for (const size_t i : {0, 1, 2}) {
    Value x = c[i];
    if (c.has(3) && c.b.rank(x) == 3) {
      const int64_t columns = c.b.shape(x)[2];
      x = c.apply(Fn::kAdd, x, compose::slice_axis(c.b, c[3], 0, column, columns));
      column += columns;
    }
    heads.push_back(heads_of(c, x, "num_heads"));
  }
  const Value keys = c.further_outputs[1] = after_past(c, 6, heads[1]);
  const Value values = c.further_outputs[2] = after_past(c, 7, heads[2]);
  return attend(c, heads[0], keys, values, c.b.shape(keys)[2] - c.b.shape(heads[1])[2], 4);
}

void check_group_query_attention(const Node& node) {
  require_at_most(node, 11, 3);
  require_known_attributes(
      node,
      "causal do_rotary k_quant_type kv_num_heads local_window_size num_heads qk_norm_epsilon "
      "qk_output rotary_interleaved scale sliding_window_cache smooth_softmax softcap "
      "v_quant_type");
  require(node.flag("causal", true), "only causal attention is implemented");
  require(node.integer("smooth_softmax", 0) != 1, "a smooth softmax is not implemented");
  require(!node.flag("sliding_window_cache") && node.text("k_quant_type", "NONE") == "NONE" &&
              node.text("v_quant_type", "NONE") == "NONE",
          "a sliding or quantized cache is not implemented");
  require(node.integer("local_window_size", -1) != 0, "its window is empty");
}

// The queries, keys and values, which may be packed in the first input.
std::vector<Value> grouped_heads(Call& c) {
  if (c.has(1)) {
    return {heads_of(c, c[0], "num_heads"), heads_of(c, c[1], "kv_num_heads"),
            heads_of(c, c[2], "kv_num_heads")};
  }
  const auto count = [&](const char* name) {
    return std::clamp<int64_t>(c.node.integer(name, 0), 0, kMaxElements);
  };
  const Shape counts = {count("num_heads"), count("kv_num_heads"), count("kv_num_heads")};
  return compose::split(c.b, compose::split_heads(c.b, c[0], counts[0] + 2 * counts[1]), 1, counts);
}

// A cache of `room` tokens: the first `kept` of each batch's past, the new heads, and zeros.
Value appended(Call& c, size_t past, Value heads, Value kept, Size room) {
  const Shape shape = c.b.shape(heads);
  const Shape whole = {shape[0], shape[1], room, shape[3]};
  const Value zero = c.b.scalar(0.0F);
  const auto place_in = [&](const Shape& sizes) {
    const Value starts = c.b.broadcast(per_batch(c, kept), sizes);
    return c.apply(Fn::kSub, compose::positions_along(c.b, starts, 2, DType::kI32), starts);
  };
  if (shape[2] > 1) {
    const Value token =
        c.with_size(Fn::kMin, c.with(Fn::kMax, place_in({shape[0], 1, room, 1}), 0), shape[2] - 1);
    const Value batch = compose::positions_along(c.b, token, 0, DType::kI32);
    const Value row = c.apply(Fn::kAdd, token, c.with_size(Fn::kMul, batch, shape[2]));
    const Value rows = c.b.reshape(c.b.transpose(heads, {0, 2, 1, 3}), {-1, shape[1], shape[3]});
    heads = c.b.transpose(c.b.gather(rows, c.b.reshape(row, {shape[0], room}), 0), {0, 2, 1, 3});
  }
  const Value place = place_in(whole);
  const Value fresh = c.select(c.with_size(Fn::kLess, place, shape[2]), heads, zero);
  if (!c.has(past)) return fresh;
  require(c.b.rank(c[past]) == 4, "its past has the shape ", c.b.shape(c[past]));
  const Value old = c.b.pad(c[past], Shape(4, 0), {0, 0, room - c.b.shape(c[past])[2], 0});
  return c.select(c.with(Fn::kLess, place, 0), old, fresh);
}

// In the first run of a sequence, all batches count on from the first of the given positions.
Value rotary_positions(Call& c, Value kept, Size length, bool is_first) {
  if (!c.has(9)) return positions_from(c, kept, length);
  if (!is_first) return c[9];
  return positions_from(c, compose::slice_axis(c.b, c.b.reshape(c[9], {-1}), 0, 0, 1), length);
}

// Input 5 has the position of each batch's last token. In the first run of a sequence the past is
// ignored, and the tokens after that position are padding.
Value group_query_attention(Call& c) {
  std::vector<Value> heads = grouped_heads(c);
  const Size length = c.b.shape(heads[0])[2];
  const Size total = c.size(6);
  const Size past = c.has(3) ? c.b.shape(c[3])[c.b.axis_of(c[3], 2)] : Size(0);
  require(total >= length && total <= past + length && c.b.shape(heads[1])[2] == length,
          "a total of ", total, " tokens does not fit ", past, " old and ", length, " new ones");
  const Size room = std::max(total, past);
  const bool is_first = total == length;
  const Value last = c.b.reshape(c[5], {c.b.shape(heads[0])[0]});
  const Value kept = is_first ? c.with(Fn::kMul, compose::checked_counts(c.b, last, room - 1), 0)
                              : compose::checked_counts(
                                    c.b, c.with_size(Fn::kSub, last, length - 1), room - length);

  if (c.node.flag("do_rotary")) {
    const Value positions = rotary_positions(c, kept, length, is_first);
    const compose::Rotation rotation =
        rotation_at(c, positions, 7, c.node.flag("rotary_interleaved"));
    for (const size_t i : {0, 1}) heads[i] = compose::rotate(c.b, heads[i], rotation);
  }
  const Value keys = c.further_outputs[1] = appended(c, 3, heads[1], kept, room);
  const Value values = c.further_outputs[2] = appended(c, 4, heads[2], kept, room);

  compose::Attention attention = attention_of(c, heads[0]);
  attention.hidden_score = -FLT_MAX;
  if (c.has(10)) {
    require(c.b.rank(c[10]) == 4, "its bias has the shape ", c.b.shape(c[10]));
    const Shape after = {0, 0, 0, room - c.b.shape(c[10])[3]};
    attention.add_mask({Mask::Kind::kBias}, c.b.pad(c[10], Shape(4, 0), after));
  }
  attention.add_mask({Mask::Kind::kFromLength, -INFINITY, false, 1}, per_batch(c, last));
  attention.add_mask({Mask::Kind::kAfter}, per_batch(c, kept));
  if (const int64_t window = c.node.integer("local_window_size", -1); window > 0) {
    attention.add_mask({Mask::Kind::kBefore, -INFINITY, false, 1 - std::min(window, kMaxElements)},
                       per_batch(c, kept));
  }
  return compose::join_heads(c.b, attention.of(c.b, heads[0], keys, values));
}

}  // namespace

Operators fused_attention_operators() {
  return {
      Operator{"com.microsoft.Attention", 1, 1, kFloat, self_attention}.limited(
          check_self_attention, "no rotary embedding, shared cache or mask of rank 4"),
      Operator{"com.microsoft.GroupQueryAttention", 1, 1, kFloat, group_query_attention}
          .planning({6})
          .limited(
              check_group_query_attention,
              "causal, with a plain cache; no sinks, norms, smooth softmax or output of scores"),
      Operator{"com.microsoft.MultiHeadAttention", 1, 1, kFloat, multi_head_attention}.limited(
          check_multi_head_attention, "no packed inputs, shared cache or output of scores"),
  };
}

}  // namespace clpace::ort
