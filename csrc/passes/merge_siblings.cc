#include "passes/passes.h"
#include "passes/rebuilder.h"

namespace clpace {
namespace {

constexpr int kChannels = 3;
// Kernels tell the two kinds of channel apart by work group, so the border must fall between
// groups.
constexpr int64_t kBorderStep = 16;
// Matching and merging recurse, and no launch takes a longer epilogue than this anyway.
constexpr int kMaxSteps = 40;

bool same_slide(const op::Slide& a, const op::Slide& b) {
  return a.size == b.size && a.stride == b.stride && a.dilation == b.dilation &&
         a.pad_before == b.pad_before;
}

bool is_middle_tap(const op::Slide& tap, const op::Slide& whole) {
  return tap.size == 1 && whole.size % 2 == 1 && tap.stride == whole.stride &&
         whole.pad_before - tap.pad_before == whole.span() / 2;
}

class Merger : public Rebuilder {
 public:
  using Rebuilder::Rebuilder;

 private:
  Value rebuild(const Node& node, const op::Any& op) override {
    const auto* concat = node.as<op::Concat>();
    const std::vector<Value>& parts = node.operands;
    const bool merges = concat != nullptr && concat->axis == kChannels && parts.size() == 2 &&
                        match(parts[0], parts[1]);
    return merges ? merge(parts[0], parts[1]) : Rebuilder::rebuild(node, op);
  }

  bool is_per_channel(Value value) const {
    const Node& node = old_[value];
    return node.constant && node.shape.size() == 4 &&
           element_count(node.shape) == node.shape.back();
  }

  // Whether a and b are the same elementwise steps after convolutions that can be merged.
  bool match(Value a, Value b, int steps = 0) const {
    if (steps > kMaxSteps) return false;
    const Node& left = old_[a];
    const Node& right = old_[b];
    if (users_[a].size() != 1 || users_[b].size() != 1 || left.type != right.type) return false;
    if (left.as<op::Conv>() && right.as<op::Conv>()) return convolutions_match(left, right);
    const auto* first = left.as<op::Elementwise>();
    const auto* second = right.as<op::Elementwise>();
    if (first == nullptr || second == nullptr || first->fn != second->fn) return false;
    for (size_t i = 0; i < left.operands.size(); ++i) {
      const Value x = left.operands[i];
      const Value y = right.operands[i];
      const bool whole = old_[x].shape == left.shape && old_[y].shape == right.shape;
      if (!(is_per_channel(x) && is_per_channel(y)) && !(whole && match(x, y, steps + 1)))
        return false;
    }
    return true;
  }

  bool convolutions_match(const Node& left, const Node& right) const {
    const op::Conv& a = *left.as<op::Conv>();
    const op::Conv& b = *right.as<op::Conv>();
    const auto plain = [&](const Node& node, const op::Conv& conv) {
      return conv.groups == 1 && conv.pad_value == 0 && conv.spread[0] * conv.spread[1] == 1 &&
             !conv.depth && old_[node.operands[1]].constant;
    };
    const auto both_axes = [&](auto test) {
      return test(a.window[0], b.window[0]) && test(a.window[1], b.window[1]);
    };
    return left.operands[0] == right.operands[0] && plain(left, a) && plain(right, b) &&
           (both_axes(same_slide) ||
            (both_axes(is_middle_tap) && left.shape.back() % kBorderStep == 0));
  }

  Value merge(Value a, Value b) {
    const Node& left = old_[a];
    const Node& right = old_[b];
    std::vector<Value> operands;
    op::Any op = right.op.value_or(op::Any{});
    if (auto* conv = std::get_if<op::Conv>(&op)) {
      const Shape& taps = old_[left.operands[1]].shape;
      const Shape margin = {(conv->window[0].size - taps[0]) / 2,
                            (conv->window[1].size - taps[1]) / 2, 0, 0};
      if (margin[0] + margin[1] > 0) conv->pointwise_channels = left.shape.back();
      const Value widened = builder_.pad(rebuilt_[left.operands[1]], margin, margin);
      operands = {rebuilt_[left.operands[0]],
                  builder_.concat({widened, rebuilt_[right.operands[1]]}, kChannels)};
    }
    for (size_t i = operands.size(); i < left.operands.size(); ++i) {
      const Value x = left.operands[i];
      const Value y = right.operands[i];
      if (!old_[x].constant) {
        operands.push_back(merge(x, y));
      } else if (x == y && element_count(old_[x].shape) == 1) {
        operands.push_back(rebuilt_[x]);
      } else {
        operands.push_back(
            builder_.concat({builder_.broadcast(rebuilt_[x], {1, 1, 1, left.shape.back()}),
                             builder_.broadcast(rebuilt_[y], {1, 1, 1, right.shape.back()})},
                            kChannels));
      }
    }
    std::vector<int> origins = left.origins;
    origins.insert(origins.end(), right.origins.begin(), right.origins.end());
    builder_.set_origins(std::move(origins));
    Shape shape = left.shape;
    shape.back() += right.shape.back();
    return builder_.add(op, operands, left.type, shape);
  }
};

}  // namespace

Graph merge_siblings(const Graph& graph) { return Merger(graph).run(); }

}  // namespace clpace
