#include "graph/levels.h"

#include <algorithm>
#include <cmath>

#include "graph/graph.h"

namespace clpace {
namespace {

// Zero points and bounds lie far within this, and the sums of such numbers are exact.
constexpr float kLargestShift = 65536;

std::optional<Levels> with_scalar(Levels levels, Fn fn, float number) {
  const bool is_usable_scale = number > 0x1p-100F && number < 0x1p100F;
  if (fn == Fn::kMul && levels.scale == 1 && is_usable_scale)
    return Levels{number, levels.low, levels.high};

  const bool is_whole = number == std::floor(number) && std::abs(number) <= kLargestShift;
  if (!is_whole || (levels.scale != 1 && number != 0)) return std::nullopt;
  const auto whole = static_cast<int>(number);
  for (int* bound : {&levels.low, &levels.high}) {
    if (fn == Fn::kAdd || fn == Fn::kSub) {
      *bound += fn == Fn::kAdd ? whole : -whole;
    } else if (fn == Fn::kMax || fn == Fn::kMin) {
      *bound = fn == Fn::kMax ? std::max(*bound, whole) : std::min(*bound, whole);
    } else {
      return std::nullopt;
    }
  }
  return levels;
}

std::optional<Levels> of_concatenation(const Graph& graph, const Node& node, Levels all) {
  for (const Value part : node.operands) {
    const std::optional<Levels>& levels = graph[part].levels;
    if (!levels || levels->scale != all.scale) return std::nullopt;
    all = {all.scale, std::min(all.low, levels->low), std::max(all.high, levels->high)};
  }
  return all;
}

// A window that lay wholly in the padding would give minus infinity.
bool always_picks_a_pixel(const op::Pool& pool) {
  return pool.kind == op::Pool::Kind::kMax &&
         std::all_of(pool.window.begin(), pool.window.end(), [](const op::Slide& slide) {
           return slide.dilation == 1 && std::max(slide.pad_before, slide.pad_after) < slide.size;
         });
}

}  // namespace

Levels levels_of(DType type) {
  const int count = size_of(type) == 1 ? 256 : 65536;
  const int low = type == DType::kI8 || type == DType::kI16 ? -count / 2 : 0;
  return {1, low, low + count - 1};
}

std::optional<Levels> levels_of(const Graph& graph, const Node& node) {
  if (node.type != DType::kF32 || node.operands.empty()) return std::nullopt;
  const Node& first = graph[node.operands[0]];
  const auto* map = node.as<op::Elementwise>();
  if (map != nullptr && map->fn == Fn::kCast && is_narrow_integer(first.type))
    return levels_of(first.type);
  if (!first.levels) return std::nullopt;

  if (map != nullptr) {
    const Node& last = graph[node.operands.back()];
    if (!last.constant || element_count(last.shape) != 1) return std::nullopt;
    return with_scalar(*first.levels, map->fn, last.constant->floats()[0]);
  }
  if (node.as<op::Concat>()) return of_concatenation(graph, node, *first.levels);
  if (const auto* pad = node.as<op::Pad>(); pad != nullptr && pad->value == 0) {
    return Levels{first.levels->scale, std::min(first.levels->low, 0),
                  std::max(first.levels->high, 0)};
  }
  const auto* pool = node.as<op::Pool>();
  const bool only_moves = is_reindexing(node) || node.as<op::Gather>();
  return only_moves || (pool != nullptr && always_picks_a_pixel(*pool)) ? first.levels
                                                                        : std::nullopt;
}

}  // namespace clpace
