// Operators that join, split, pad and rearrange tensors.
#include <algorithm>

#include "ort/operators.h"

namespace clpace::ort {
namespace {

Value concat(Call& c) {
  // As in ONNX Runtime, an empty part may have any shape.
  std::vector<Value> parts;
  std::vector<Value> empty;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    (element_count(c.b.shape(c[i])) > 0 ? parts : empty).push_back(c[i]);
  }
  if (parts.empty()) parts = std::move(empty);
  return c.b.concat(parts, c.b.axis_of(parts[0], c.node.integer("axis", 0)));
}

Value split(Call& c) {
  const int axis = c.axis(0);
  const auto count = static_cast<int64_t>(c.node.outputs.size());
  Shape sizes = c.sizes("split", 1);
  if (sizes.empty()) {
    const Size whole = c.b.shape(c[0])[axis];
    require(c.node.version >= 18 || whole % count == 0, "cannot split ", whole, " evenly");
    sizes.assign(count, ceil_div(whole, count));
    sizes.back() = whole - sizes[0] * (count - 1);
  }
  require(sizes.size() == c.node.outputs.size(), "the sizes ", sizes, " do not match the outputs");
  const std::vector<Value> parts = compose::split(c.b, c[0], axis, sizes);
  for (size_t i = 1; i < parts.size(); ++i) c.further_outputs[i] = parts[i];
  return parts[0];
}

// Nothing for padding with a constant.
std::optional<compose::Border> border_of(const Node& node) {
  const std::string mode = node.text("mode", "constant");
  if (mode == "reflect") return compose::Border::kReflect;
  if (mode == "edge") return compose::Border::kEdge;
  if (mode == "wrap") return compose::Border::kWrap;
  require(mode == "constant", "the mode ", mode, " is unknown");
  return std::nullopt;
}

Value pad(Call& c) {
  const Shape amounts = c.sizes("pads", 1);
  const Axes axes = c.has(3) ? c.axes(c.integers(3)) : c.axes_from(0);
  require(amounts.size() == 2 * axes.size(), "the pads ", amounts, " do not match the axes");
  Shape before(c.b.rank(c[0]), 0);
  Shape after = before;
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  if (const auto border = border_of(c.node)) {
    return compose::pad_border(c.b, c[0], before, after, *border);
  }
  const Value fill = c.has(2) ? c[2] : compose::scalar_like(c.b, c[0], c.node.real("value", 0));
  return compose::pad_with(c.b, c[0], before, after, fill);
}

Value transpose(Call& c) {
  Axes order = c.axes_or_all(c.node.integers("perm"));
  if (c.node.integers("perm").empty()) std::reverse(order.begin(), order.end());
  return c.b.transpose(c[0], order);
}

Value tile(Call& c) { return compose::tile(c.b, c[0], c.sizes(1)); }

// Reorders the channels of an image from [groups, rest] to [rest, groups].
Value interleave_channels(Builder& b, Value image, int64_t groups) {
  const Shape in = b.shape(image);
  const Value split =
      b.reshape(image, {in[0], in[1], in[2], groups, in[3] / std::max<int64_t>(groups, 1)});
  return b.reshape(b.transpose(split, {0, 1, 2, 4, 3}), in);
}

int64_t block_size(const Call& c) {
  const int64_t block = c.node.integer("blocksize", 0);
  require(c.b.rank(c[0]) == 4 && block > 0 && block <= kMaxElements,
          "it needs rank 4 and a positive block size");
  return block;
}

bool has_channels_outermost(const Node& node) { return node.text("mode", "DCR") == "CRD"; }

Value depth_to_space(Call& c) {
  const int64_t block = block_size(c);
  Value image = channels_last(c.b, c[0]);
  if (has_channels_outermost(c.node)) {
    image = interleave_channels(c.b, image, c.b.shape(image)[3] / (block * block));
  }
  return channels_first(c.b, compose::depth_to_space(c.b, image, block, block));
}

Value space_to_depth(Call& c) {
  const int64_t block = block_size(c);
  Value image = compose::space_to_depth(c.b, channels_last(c.b, c[0]), block, block);
  if (has_channels_outermost(c.node)) image = interleave_channels(c.b, image, block * block);
  return channels_first(c.b, image);
}

}  // namespace

Operators movement_operators() {
  return folding({
      {"Concat", 4, 13, kAny, concat},
      {"DepthToSpace", 1, 28, kAny, depth_to_space},
      Operator{"Pad", 2, 25, kAny, pad}.planning({1, 3}),
      {"SpaceToDepth", 1, 28, kAny, space_to_depth},
      Operator{"Split", 2, 18, kAny, split}.planning({1}),
      Operator{"Tile", 6, 13, kAny, tile}.planning({1}),
      {"Transpose", 1, 25, kAny, transpose},
  });
}

}  // namespace clpace::ort
