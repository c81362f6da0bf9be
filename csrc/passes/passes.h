#pragma once

#include "graph/graph.h"

namespace clpace {

// All of the passes below, in order.
Graph optimize(const Graph& graph);

// Finds layer and RMS normalizations that a model spells out. As one primitive they take one
// launch, and their squares stay in fp32. The nodes replaced are left dead.
Graph recognize_norms(Graph graph);

// Finds attention that a model spells out, where nothing else reads its scores. The nodes replaced
// are left dead.
Graph recognize_attention(Graph graph);

// Moves transposes toward the outputs until they meet and cancel, so that a channels-first model
// runs channels-last. Reshapes move past elementwise work, which can then fuse. Drops dead nodes.
Graph sink_reindexing(const Graph& graph);

// Makes spatial padding part of the window of the convolution or max pooling that reads it.
void fold_padding(Graph& graph);

// Turns two convolutions of one image, whose results are concatenated, into one. Their windows are
// equal, or the first is the middle tap of the second.
Graph merge_siblings(const Graph& graph);

// Turns the products that make an attention's queries, keys and values from one tensor into one.
Graph merge_projections(Graph graph);

// In x * (number * constant), as dynamic quantization scales its sums, forms the inner product anew
// for each element. It then joins the same epilogue, and takes no launch of its own.
Graph spread_scales(Graph graph);

}  // namespace clpace
