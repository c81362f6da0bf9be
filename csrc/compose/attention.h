#pragma once

#include "graph/builder.h"

// Attention and what goes with it. Heads are [batch, heads, length, channels].
namespace clpace::compose {

// From [batch, length, heads * channels], and back.
Value split_heads(Builder& b, Value x, int64_t heads);
Value join_heads(Builder& b, Value x);

// An attention in the making.
struct Attention : op::Attention {
  void add_mask(Mask mask, std::optional<Value> operand = std::nullopt);
  Value of(Builder& b, Value queries, Value keys, Value values) const;

 private:
  std::vector<Value> mask_operands_;
};

// The cosines and sines of a rotary embedding, as [batch or 1, length, pairs].
struct Rotation {
  Value cosines;
  Value sines;
  // Whether a pair is two neighbours, or one channel from each half of those that turn.
  bool interleaved;
};

// Turns pairs of the heads' leading channels.
Value rotate(Builder& b, Value heads, const Rotation& rotation);

// The kI32 or kI64 numbers as kI32. One below 0 or above `most` fails the run.
Value checked_counts(Builder& b, Value counts, Size most);

}  // namespace clpace::compose
