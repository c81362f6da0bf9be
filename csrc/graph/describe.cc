#include "graph/describe.h"

#include "base/text.h"

namespace clpace {
namespace {

template <typename Enum>
std::string pick(Enum kind, const std::vector<const char*>& names) {
  return names.at(static_cast<size_t>(kind));
}

struct Attributes {
  std::string operator()(const op::Conv& conv) const {
    return describe(conv) + (conv.groups > 1 ? cat(" groups ", conv.groups) : "") +
           (conv.spread[0] * conv.spread[1] > 1 ? " transposed " + join(conv.spread, "x") : "");
  }
  std::string operator()(const op::Pool& pool) const {
    return pick(pool.kind, {"max ", "average ", "average with padding "}) + describe(pool.window);
  }
  std::string operator()(const op::Reduce& reduce) const {
    return cat(pick(reduce.kind, {"sum", "mean", "product", "max", "min", "argmax", "last argmax"}),
               " axes ", reduce.axes);
  }
  std::string operator()(const op::Normalize& normalize) const {
    return pick(normalize.kind, {"softmax", "log softmax", "standardize", "root mean square"});
  }
  std::string operator()(const op::Attention& attention) const {
    std::vector<std::string> steps = {attention.cap ? "capped" : "scaled"};
    for (const op::Attention::Mask& mask : attention.masks) {
      steps.push_back(
          pick(mask.kind, {"bias", "mask", "inverse mask", "causal", "window", "length"}));
    }
    return join(steps, ", ");
  }
  std::string operator()(const op::Gather& gather) const { return cat("axis ", gather.axis); }
  std::string operator()(const op::Scatter& scatter) const {
    return scatter.combine ? cat(signature_of(*scatter.combine).name) : "";
  }
  std::string operator()(const op::Merge& merge) const {
    return cat("runs of ", merge.run, " into ", merge.kept, " of ", merge.group);
  }
  std::string operator()(const op::Warp& warp) const {
    return pick(warp.filter, {"nearest", "linear", "cubic"}) +
           pick(warp.outside, {" in zeros", " with edges", " mirrored"});
  }
  std::string operator()(const op::Concat& concat) const { return cat("axis ", concat.axis); }
  std::string operator()(const op::Pad& pad) const { return cat(pad.before, " with ", pad.value); }
  std::string operator()(const op::Transpose& transpose) const { return cat(transpose.order); }
  std::string operator()(const op::Slice& slice) const {
    return cat("from ", slice.starts, " by ", slice.steps);
  }
  std::string operator()(const op::Frames& frames) const {
    return cat("axis ", frames.axis, " every ", frames.step);
  }
  std::string operator()(const op::Sizes& sizes) const { return cat(sizes.elements); }
  template <typename Op>
  std::string operator()(const Op&) const {
    return "";
  }
};

}  // namespace

std::string name_of(const op::Any& op) {
  if (const auto* map = std::get_if<op::Elementwise>(&op)) return cat(signature_of(map->fn).name);
  return pick(op.index(), {"",          "conv",       "matmul",   "pool",   "reduce",  "normalize",
                           "attention", "recurrence", "resample", "gather", "scatter", "merge",
                           "suppress",  "warp",       "pad",      "concat", "reshape", "broadcast",
                           "transpose", "slice",      "frames",   "sizes"});
}

std::string attributes_of(const op::Any& op) { return std::visit(Attributes(), op); }

std::string describe(const op::Window& window) {
  const auto& [y, x] = window;
  std::string text = cat(y.size, 'x', x.size, " stride ", y.stride, 'x', x.stride);
  if (y.dilation * x.dilation > 1) text += cat(" dilation ", y.dilation, 'x', x.dilation);
  return op::is_padded(window) ? text + " padded" : text;
}

std::string describe(const op::Conv& conv) {
  if (!conv.depth) return describe(conv.window);
  const op::Slide& z = conv.depth->slide;
  return cat(describe(conv.window), " depth ", z.size, " stride ", z.stride, " dilation ",
             z.dilation, conv.depth->spread > 1 ? cat(" spread ", conv.depth->spread) : "");
}

}  // namespace clpace
