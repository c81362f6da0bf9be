#pragma once

#include "compose/attention.h"
#include "ort/operators.h"

// What ONNX's and ONNX Runtime's attention operators share.
namespace clpace::ort {

using Mask = op::Attention::Mask;

// Declines a node that has any input or output from these on. ONNX Runtime adds such to its own
// operators without giving them a new version.
void require_at_most(const Node& node, size_t inputs, size_t outputs);

// The input as [batch, heads, length, channels]. If it has rank 3, the attribute counts its heads.
Value heads_of(Call& c, Value x, const char* attribute);

// With the node's scale and cap.
compose::Attention attention_of(const Call& c, Value queries);

// Puts the heads after those of that input, if the node has it.
Value after_past(Call& c, size_t index, Value heads);

// A mask's operand from an input with a number for each batch.
Value per_batch(Call& c, Value numbers);

// Looks up the angles of positions [batch or 1, length] in the tables of two neighbouring inputs.
compose::Rotation rotation_at(Call& c, Value positions, size_t cosines, bool interleaved);
// The positions from each of `starts` on.
Value positions_from(Call& c, Value starts, Size length);

}  // namespace clpace::ort
