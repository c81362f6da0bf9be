#include "kernels/block_layout.h"

#include <algorithm>
#include <cmath>

namespace clpace {
namespace {

using Image = BlockSizes::Image;

Image image_of(const Shape& shape) { return {shape[1], shape[2]}; }
int64_t quads_of(const Operand& operand) { return ceil_div(channels_of(operand.view), 4); }

double work_of(const Epilogue& epilogue) {
  constexpr double kOtherFunction = 12;
  double work = 0;
  for (const Epilogue::Term& term : epilogue.terms) {
    if (term.kind != Epilogue::Term::Kind::kApply) continue;
    const bool is_simple = term.fn == Fn::kAdd || term.fn == Fn::kSub || term.fn == Fn::kMul;
    work += is_simple ? 1 : term.fn == Fn::kMin || term.fn == Fn::kMax ? 2 : kOtherFunction;
  }
  return work;
}

// The pixels that the windows of so many neighbours cover.
Image covered(const Image& results, const op::Window& window) {
  return {(results.height - 1) * window[0].stride + window[0].span(),
          (results.width - 1) * window[1].stride + window[1].span()};
}

// More planes shorten each item's loop, but one item then has to add them up.
int64_t planes_for(int64_t steps, int64_t jobs_of_plane, int group) {
  const auto worthwhile = static_cast<int64_t>(4 * std::sqrt(steps));
  return std::clamp<int64_t>(group / jobs_of_plane, 1, std::min(steps, worthwhile));
}

BlockLayout::Product product_of(int64_t rows, int strip_rows, int64_t steps, int64_t quads,
                                int group, int64_t room) {
  BlockLayout::Product product{rows,  steps,     steps, 1, ceil_div(rows, strip_rows),
                               quads, strip_rows};
  const int64_t planes =
      std::min(planes_for(steps, product.jobs(), group), room / product.plane_size());
  product.part = ceil_div(steps, std::max<int64_t>(planes, 1));
  product.planes = ceil_div(steps, product.part);
  return product;
}

// A driver may keep a few bytes for itself.
int64_t space_on(const DeviceFacts& device) {
  constexpr int64_t kMostBytes = int64_t{48} * 1024;
  constexpr int64_t kSpareBytes = 256;
  return (std::min(device.local_memory_bytes, kMostBytes) - kSpareBytes) / 16;
}

}  // namespace

BlockSizes::BlockSizes(const Chain& block)
    : gathers(block.gather != nullptr),
      expands(block.expand != nullptr),
      mixes(block.window != nullptr || block.scale != nullptr),
      averages(block.mean != nullptr),
      projects(block.project != nullptr),
      adds_input(block.last->adds_input),
      input_quads(quads_of(block.first->inputs[0])),
      addends(gathers ? block.gather->inputs[0].shape()[1].value() : block.input_addends()) {
  const Shape shape = block.tiled_shape();
  images = shape[0];
  tiled = image_of(shape);
  hidden_quads = ceil_div(shape[3], 4);
  if (!gathers) {
    input = image_of(block.first->inputs[0].shape());
    hidden = block.window ? image_of(block.window->inputs[0].shape()) : tiled;
  }
  if (expands && !gathers) {
    filter = window_of(*block.expand);
    convolves = !is_pointwise(*block.expand->as<op::Conv>());
  }
  if (block.window) window = window_of(*block.window);
  if (projects) output_quads = quads_of(block.project->output);
  if (expands) expansion_work = work_of(block.expand->epilogue);
  if (mixes) mixture_work = work_of((block.window ? block.window : block.scale)->epilogue);
}

BlockLayout::BlockLayout(const BlockSizes& sizes, const Cut& cut, int group, int strip_rows,
                         const DeviceFacts& device)
    : group(group),
      slices(cut.slices),
      slice_quads(ceil_div(sizes.hidden_quads, slices)),
      input_quads(sizes.expands ? sizes.input_quads : slice_quads),
      tile{cut.tile_height, cut.tile_width},
      hidden(covered(tile, sizes.window)),
      tiles{ceil_div(sizes.tiled.height, tile.height), ceil_div(sizes.tiled.width, tile.width)},
      space(space_on(device)) {
  hidden = {std::min(hidden.height, sizes.hidden.height),
            std::min(hidden.width, sizes.hidden.width)};
  input = covered(hidden, sizes.filter);
  if (input.height > space || input.width > space) return;
  const int64_t pitch = pitch_of(slice_quads);

  // The mixed pixels take the place of the expansion's input, unless that is needed again.
  const int64_t input_size = sizes.expands ? input.area() * pitch_of(input_quads) : 0;
  const int64_t mixed_size = sizes.mixes ? tile.area() * pitch : 0;
  mixed_start = sizes.adds_input ? input_size : 0;
  mean_start = std::max(input_size, mixed_start + mixed_size);
  hidden_start = mean_start + (sizes.averages ? pitch : 0);
  if (!sizes.expands) input_start = hidden_start;
  if (!sizes.mixes) mixed_start = hidden_start;
  projected_start = sizes.averages ? mean_start : mixed_start;
  const int64_t hidden_size = hidden.area() * pitch;
  sums_start = projected_start == hidden_start ? hidden_start + hidden_size : hidden_start;

  const int64_t room = space - hidden_start;
  if (hidden_size > room || (sizes.gathers && input_quads > room)) return;
  if (sizes.gathers)
    gathering_planes = std::min(planes_for(sizes.addends, input_quads, group), room / input_quads);
  if (sizes.expands) {
    const int64_t steps = sizes.filter[0].size * sizes.filter[1].size * input_quads;
    expansion =
        product_of(hidden.area(), sizes.gathers ? 1 : strip_rows, steps, slice_quads, group, room);
  }
  if (sizes.projects) {
    projection = product_of(sizes.averages ? 1 : tile.area(), sizes.averages ? 1 : strip_rows,
                            slice_quads, sizes.output_quads, group, space - sums_start);
  }
  fits = sums_start + projection.plane_size() <= space;
}

}  // namespace clpace
