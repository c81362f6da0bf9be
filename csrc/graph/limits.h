// Limits on the work that a model can cause while it is planned. Those on tensors are in tensor.h.
#pragma once

#include "base/error.h"
#include "graph/tensor.h"

namespace clpace {

inline constexpr size_t kMaxModelNodes = 100'000;
// A few bytes of a model can describe a range, a table or a broadcast of any size.
inline constexpr int64_t kMaxMadeElements = 1U << 26U;

inline void require_node_count(size_t nodes) {
  require(nodes <= kMaxModelNodes, "the graph has ", nodes, " nodes, above the limit of ",
          kMaxModelNodes);
}

// The size of an array that planning is about to fill, from `given` elements that it has already.
inline size_t host_elements(int64_t count, int64_t given = 0) {
  require(count >= 0 && count - given <= kMaxMadeElements, "planning it would make a constant of ",
          count, " elements, above the limit of ", kMaxMadeElements);
  return static_cast<size_t>(count);
}

// The size of a block of host memory. With 32-bit addresses, a tensor's can exceed them.
inline size_t host_bytes(int64_t bytes) {
  require(bytes <= PTRDIFF_MAX, bytes, " bytes are more than this process can address");
  return static_cast<size_t>(bytes);
}

inline bool is_padding(Size amount) { return amount >= -kMaxElements && amount <= kMaxElements; }

// How many elements the constant has before it is broadcast.
inline Size stored_elements(const Constant& constant) {
  Size count = 1;
  for (size_t i = 0; i < constant.view.shape.size(); ++i) {
    if (constant.view.strides[i] != 0) count *= constant.view.shape[i];
  }
  return count;
}

// The constant, if all its elements may be listed.
inline Constant expandable(Constant constant) {
  host_elements(element_count(constant.view.shape), stored_elements(constant));
  return constant;
}

}  // namespace clpace
