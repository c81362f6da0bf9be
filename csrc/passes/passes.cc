#include "passes/passes.h"

namespace clpace {

Graph optimize(const Graph& graph) {
  Graph optimized = sink_reindexing(recognize_attention(recognize_norms(graph)));
  fold_padding(optimized);
  return merge_siblings(merge_projections(spread_scales(std::move(optimized))));
}

}  // namespace clpace
