// Operators that write into a copy of a tensor.
#include "compose/scatter.h"

#include "ort/operators.h"

namespace clpace::ort {
namespace {

std::optional<Fn> reduction_of(const Node& node) {
  static const std::map<std::string, std::optional<Fn>> reductions = {{"none", std::nullopt},
                                                                      {"add", Fn::kAdd},
                                                                      {"mul", Fn::kMul},
                                                                      {"max", Fn::kMax},
                                                                      {"min", Fn::kMin}};
  const auto found = reductions.find(node.text("reduction", "none"));
  require(found != reductions.end(), "its reduction is not implemented");
  return found->second;
}

void check_reduction(const Node& node) { reduction_of(node); }

Value scatter_elements(Call& c) {
  const auto coordinates = compose::element_coordinates(c.b, c[0], c[1], c.axis(0));
  return compose::scatter(c.b, c[0], coordinates, c[2], reduction_of(c.node));
}

Value scatter_nd(Call& c) {
  const int64_t depth = c.b.shape(c[1])[c.b.axis_of(c[1], -1)];
  require(depth > 0 && depth <= c.b.rank(c[0]), "the indices ", c.b.shape(c[1]),
          " do not fit the data ", c.b.shape(c[0]));
  const auto coordinates = compose::unstack(c.b, c[1], -1, depth);
  return compose::scatter(c.b, c[0], coordinates, c[2], reduction_of(c.node));
}

}  // namespace

Operators scatter_operators() {
  return folding({
      {"Scatter", 9, 11, kAny, scatter_elements},
      Operator{"ScatterElements", 11, 29, kAny, scatter_elements}.limited(check_reduction,
                                                                          "no mean"),
      Operator{"ScatterND", 11, 29, kAny, scatter_nd}.limited(check_reduction, "no mean"),
  });
}

}  // namespace clpace::ort
