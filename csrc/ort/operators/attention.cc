// ONNX's Attention, and the rotary embeddings.
#include <cfloat>

#include "ort/operators/heads.h"

namespace clpace::ort {
namespace {

// The CPU provider takes the type's lowest number for minus infinity. In its half precision, that
// also swallows any score that is added.
float hidden_score_of(const Call& c) { return c.output_type() == DType::kF16 ? -65000 : -FLT_MAX; }

void check_attention(const Node& node) {
  require(!node.has_output(3), "the scores are never stored, so they cannot be an output");
  require(!node.input(6) || !node.input(4), "it has both a past and nonpad_kv_seqlen");
}

// A mask that is shorter than the keys hides the rest.
void add_given_mask(Call& c, compose::Attention& attention, Size keys) {
  const bool is_bias = c.b.type(c[3]) != DType::kBool;
  Value mask = is_bias ? c.b.cast(c[3], DType::kF32) : c[3];
  if (const Shape shape = c.b.shape(mask); !shape.empty() && shape.back() < keys) {
    Shape after(shape.size(), 0);
    after.back() = keys - shape.back();
    const Value hidden = compose::scalar_like(c.b, mask, is_bias ? -INFINITY : 0);
    mask = compose::pad_with(c.b, mask, Shape(shape.size(), 0), after, hidden);
  }
  attention.add_mask({is_bias ? Mask::Kind::kBias : Mask::Kind::kFalse}, mask);
}

Value attention(Call& c) {
  const Value queries = heads_of(c, c[0], "q_num_heads");
  const Value new_keys = heads_of(c, c[1], "kv_num_heads");
  const Value keys = c.further_outputs[1] = after_past(c, 4, new_keys);
  const Value values = c.further_outputs[2] = after_past(c, 5, heads_of(c, c[2], "kv_num_heads"));
  const Size length = c.b.shape(keys)[2];

  compose::Attention attention = attention_of(c, queries);
  attention.hidden_score = hidden_score_of(c);
  if (c.has(3)) add_given_mask(c, attention, length);
  // The first query's position among the keys is this offset, plus the batch's length if it has
  // one.
  Size offset = length - c.b.shape(new_keys)[2];
  std::optional<Value> lengths;
  if (c.has(6)) {
    offset = -c.b.shape(queries)[2];
    lengths = per_batch(c, compose::checked_counts(c.b, c[6], length));
    attention.add_mask({Mask::Kind::kFromLength}, lengths);
  }
  const auto add_bound = [&](Mask::Kind kind, int64_t reach, int64_t direction) {
    if (reach < 0) return;
    const int64_t distance = direction * std::min(reach, kMaxElements / 2);
    attention.add_mask({kind, -INFINITY, false, offset + distance}, lengths);
  };
  add_bound(Mask::Kind::kBefore, c.node.integer("left_window_size", -1), -1);
  add_bound(Mask::Kind::kAfter,
            c.node.flag("is_causal") ? 0 : c.node.integer("right_window_size", -1), 1);

  const Value result = attention.of(c.b, queries, keys, values);
  return c.b.rank(c[0]) == 3 ? compose::join_heads(c.b, result) : result;
}

Value rotated(Call& c, Value heads, compose::Rotation rotation) {
  const int64_t given = c.node.integer("rotary_embedding_dim", 0);
  const int64_t pairs = (given > 0 ? Size(given) : c.b.shape(heads)[3]) / 2;
  for (Value* table : {&rotation.cosines, &rotation.sines}) {
    *table = compose::slice_axis(c.b, *table, -1, 0, pairs);
  }
  const Value result = compose::rotate(c.b, heads, rotation);
  return c.b.rank(c[0]) == 3 ? compose::join_heads(c.b, result) : result;
}

Value rotary_embedding(Call& c) {
  const bool interleaved = c.node.flag("interleaved");
  return rotated(
      c, heads_of(c, c[0], "num_heads"),
      c.has(3) ? rotation_at(c, c[3], 1, interleaved) : compose::Rotation{c[1], c[2], interleaved});
}

void check_runtime_rotary_embedding(const Node& node) {
  require(!node.flag("is_packed_batching"), "packed batches are not implemented");
  require(node.real("scale", 1) == 1, "a scale is not implemented");
}

// Without num_heads, the tables tell the size of a head. A single position is that of the first
// token.
Value runtime_rotary_embedding(Call& c) {
  const Shape shape = c.b.shape(c[0]);
  const Shape table = c.b.shape(c[2]);
  require(table.size() == 2 && table[1] > 0, "its tables have the shape ", table);
  const bool infers_heads = shape.size() == 3 && c.node.integer("num_heads", 0) == 0;
  const Value heads = infers_heads ? compose::split_heads(c.b, c[0], shape[2] / (2 * table[1]))
                                   : heads_of(c, c[0], "num_heads");
  const Value positions =
      c.b.rank(c[1]) < 2 ? positions_from(c, c.b.reshape(c[1], {1}), c.b.shape(heads)[2]) : c[1];
  return rotated(c, heads, rotation_at(c, positions, 2, c.node.flag("interleaved")));
}

}  // namespace

void require_at_most(const Node& node, size_t inputs, size_t outputs) {
  for (size_t i = inputs; i < node.inputs.size(); ++i) {
    require(!node.input(i), "input ", i, " is not implemented");
  }
  for (size_t i = outputs; i < node.outputs.size(); ++i) {
    require(!node.has_output(i), "output ", i, " is not implemented");
  }
}

Value heads_of(Call& c, Value x, const char* attribute) {
  return c.b.rank(x) == 4 ? x : compose::split_heads(c.b, x, c.node.integer(attribute, 0));
}

compose::Attention attention_of(const Call& c, Value queries) {
  compose::Attention attention;
  attention.scale = c.node.real("scale", 0);
  if (attention.scale == 0) {
    attention.scale = 1 / std::sqrt(static_cast<float>(c.b.shape(queries)[3]));
  }
  if (const float cap = c.node.real("softcap", 0); cap > 0) attention.cap = cap;
  return attention;
}

Value after_past(Call& c, size_t index, Value heads) {
  return c.has(index) ? c.b.concat({c[index], heads}, 2) : heads;
}

Value per_batch(Call& c, Value numbers) { return c.b.reshape(numbers, {-1, 1, 1, 1}); }

compose::Rotation rotation_at(Call& c, Value positions, size_t cosines, bool interleaved) {
  const auto rows = [&](size_t table) {
    return c.b.gather(c[table], positions, 0, op::Gather::Negative::kOutOfRange);
  };
  return {rows(cosines), rows(cosines + 1), interleaved};
}

Value positions_from(Call& c, Value starts, Size length) {
  const Value first = c.b.reshape(starts, {-1, 1});
  if (length == 1) return first;
  const Value all = c.b.broadcast(first, {c.b.shape(first)[0], length});
  return c.apply(Fn::kAdd, first, compose::positions_along(c.b, all, 1, c.b.type(first)));
}

Operators attention_operators() {
  return {
      Operator{"Attention", 23, 25, kFloat, attention}.limited(check_attention,
                                                               "no qk_matmul_output"),
      {"RotaryEmbedding", 23, 23, kFloat, rotary_embedding},
      Operator{"com.microsoft.RotaryEmbedding", 1, 1, kFloat, runtime_rotary_embedding}.limited(
          check_runtime_rotary_embedding, "no packed batches or scale"),
  };
}

}  // namespace clpace::ort
