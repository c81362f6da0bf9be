#pragma once

#include <map>
#include <string_view>

#include "compose/activations.h"
#include "compose/arithmetic.h"
#include "compose/convolution.h"
#include "compose/movement.h"
#include "compose/quantization.h"
#include "graph/limits.h"

// What both front ends write their operators with, and the table that they list them in.
namespace clpace::frontend {

template <typename Operator>
std::map<std::string_view, Operator> by_name(const std::vector<std::vector<Operator>>& families) {
  std::map<std::string_view, Operator> table;
  for (const auto& family : families) {
    for (const Operator& op : family) table.emplace(op.name, op);
  }
  return table;
}

}  // namespace clpace::frontend
