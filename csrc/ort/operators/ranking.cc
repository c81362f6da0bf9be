// Operators that sort.
#include "compose/ranking.h"

#include "ort/operators.h"

namespace clpace::ort {
namespace {

// The result is sorted even where the node leaves its order open.
Value top_k(Call& c) {
  const int64_t count = c.has(1) ? c.integer(1) : c.node.integer("k", -1);
  const auto best = compose::top_k(c.b, c[0], c.axis(-1), count, c.node.flag("largest", true));
  c.further_outputs[1] = best.positions;
  return best.values;
}

}  // namespace

Operators ranking_operators() {
  return folding({Operator{"TopK", 1, 24, kNumber, top_k}.planning({1})});
}

}  // namespace clpace::ort
