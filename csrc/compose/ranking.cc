#include "compose/ranking.h"

#include <algorithm>

#include "compose/movement.h"

namespace clpace::compose {

Value take_from_rows(Builder& b, Value x, Value positions) {
  const Shape shape = b.shape(x);
  if (shape[0] > 1) {
    const Value rows = positions_along(b, x, 0, DType::kI32);
    const Value starts = b.apply(Fn::kMul, {rows, b.scalar(shape[1], DType::kI32)});
    positions = b.apply(Fn::kAdd, {positions, starts});
  }
  return b.gather(b.reshape(x, {element_count(shape)}), positions, 0);
}

Ranked top_k(Builder& b, Value x, int axis, int64_t count, bool largest) {
  Axes order = identity_order(b.rank(x));
  const auto ranked_axis = order.begin() + b.axis_of(x, axis);
  std::rotate(ranked_axis, ranked_axis + 1, order.end());
  Shape shape = permute(b.shape(x), order);
  const Value rows = b.reshape(b.transpose(x, order),
                               {element_count({shape.begin(), shape.end() - 1}), shape.back()});
  const Value positions = b.ranking(rows, count, largest);
  shape.back() = count;
  const auto restored = [&](Value y) {
    return b.transpose(b.reshape(y, shape), inverse_order(order));
  };
  return {restored(take_from_rows(b, rows, positions)), restored(positions)};
}

}  // namespace clpace::compose
