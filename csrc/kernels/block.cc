// The variant that runs blocks.
#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/block_cost.h"
#include "kernels/window.h"

namespace clpace {
namespace {

using Image = BlockSizes::Image;

void offer(const Variant& variant, const Task& task, const Target& target,
           std::vector<Choice>& choices) {
  const DeviceFacts& device = target.device;
  const BlockSizes sizes(Chain::of(task));
  const int usual_group = usual_block_group(device);
  // The planes of a mean follow from the tile.
  for (const Cut& cut : sizes.averages ? std::vector{task.cut} : cuts_of(sizes, task.cut.slices)) {
    for (const int group : {usual_group, usual_group / 2, usual_group * 2}) {
      for (const int rows : {kUsualStripRows, 2 * kUsualStripRows}) {
        if (group < 1 || group > device.max_group_size) continue;
        const BlockLayout layout(sizes, cut, group, rows, device);
        if (!layout.fits) continue;
        choices.push_back({&variant,
                           {group, rows, cut.tile_height, cut.tile_width},
                           block_cost(sizes, layout, device),
                           block_footprint(group, rows),
                           group != usual_group || rows != kUsualStripRows});
      }
    }
  }
}

// A kernel that can add up planes takes one as well, which saves building another.
Operand as_planes(Operand operand) {
  if (operand.format.type == DType::kF32 && is_vectorizable(operand.view))
    operand.addends.count = std::max(operand.addends.count, 1);
  return operand;
}

class BlockWriter {
 public:
  BlockWriter(const Task& task, const Target& target, const Parameters& parameters)
      : task_(task),
        target_(target),
        block_(Chain::of(task)),
        sizes_(block_),
        layout_(sizes_, {task.cut.slices, parameters[2], parameters[3]}, parameters[0],
                parameters[1], target.device),
        strip_rows_(parameters[1]),
        writer_(target) {}

  KernelCall write() && {
    writer_.output(task_);
    writer_.constant("SPACE", layout_.space + 1);  // the last quad is for padding
    write_patches();
    sizes_.gathers ? write_gather() : write_pixels();
    if (has("products", "", sizes_.expands || sizes_.projects, "block_product.cl"))
      write_products();
    if (has("expansion", "EXPANDS", sizes_.expands, "block_expand.cl")) write_expansion();
    if (has("mixture", "MIXES", sizes_.mixes, block_.window ? "block_window.cl" : "block_scale.cl"))
      block_.window ? write_window() : write_finish("apply_gate", *block_.scale);
    if (has("mean", "AVERAGES", sizes_.averages, "block_mean.cl")) write_mean();
    if (has("projection", "PROJECTS", sizes_.projects, "block_project.cl")) write_projection();
    return std::move(writer_).finish("block.cl", layout_.group,
                                     {layout_.tiles.area(), layout_.slices, sizes_.images});
  }

 private:
  std::string word(int64_t value) { return writer_.arguments().word(value); }
  std::string divisor(int64_t value) { return writer_.arguments().divisor(value); }

  bool has(const char* part, const std::string& constant, bool is_there, const char* file) {
    writer_.file(part, is_there ? file : "");
    if (!constant.empty()) writer_.constant(constant, is_there);
    return is_there;
  }

  void write_patch(const char* name, const Image& patch, const Image& image) {
    writer_.record(name, "Patch",
                   {{"top", "$1"},
                    {"left", "$2"},
                    {"height", word(patch.height)},
                    {"width", divisor(patch.width)},
                    {"image_height", word(image.height)},
                    {"image_width", word(image.width)}});
  }

  // A window that is not there costs no arguments.
  void write_slides(const std::string& name, const op::Window& window, bool is_there) {
    const auto number = [&](int64_t value) { return is_there ? word(value) : cat(value); };
    for (const auto& [axis, slide] : {std::pair{"_down", window[0]}, {"_across", window[1]}}) {
      writer_.record(name + axis, "Slide",
                     {{"step", number(slide.stride)},
                      {"dilation", number(slide.dilation)},
                      {"padding", number(slide.pad_before)}});
    }
  }

  void write_patches() {
    writer_.size("hidden_channels", block_.tiled_shape()[3]);
    writer_.divisor("slice_quads", layout_.slice_quads);
    writer_.divisor("input_quads", layout_.input_quads);
    writer_.divisor("tiles_across", layout_.tiles.width);
    write_patch("tile_at", layout_.tile, sizes_.tiled);
    writer_.constant("HIDDEN_IS_TILE", !sizes_.mixes);
    if (sizes_.mixes) {
      write_patch("hidden_at", layout_.hidden, sizes_.hidden);
    } else {
      writer_.returns("hidden_at", "tile_at(ARGS, $1, $2)");
    }
    write_slides("window", sizes_.window, block_.window != nullptr);
    writer_.record("starts", "Starts",
                   {{"input", word(layout_.input_start)},
                    {"hidden", word(layout_.hidden_start)},
                    {"mixed", word(layout_.mixed_start)},
                    {"mean", word(layout_.mean_start)},
                    {"projected", word(layout_.projected_start)},
                    {"sums", word(layout_.sums_start)}});
  }

  void write_pixels() {
    writer_.file("source", "block_pixels.cl");
    writer_.constant("READS_SLICE", !sizes_.expands);
    if (sizes_.convolves) {
      write_patch("input_at", layout_.input, sizes_.input);
    } else {
      writer_.returns("input_at", "hidden_at(ARGS, $1, $2)");
    }
    write_slides("filter", sizes_.filter, sizes_.convolves);
    const Task copy = copy_task(as_planes(block_.first->inputs[0]), {});
    writer_.epilogue("load_input", (block_.input ? *block_.input : copy).epilogue);
  }

  void write_gather() {
    const Task& gather = *block_.gather;
    const bool is_mean = gather.as<op::Reduce>()->kind == op::Reduce::Kind::kMean;
    writer_.file("source", "block_gather.cl");
    writer_.size("gathered_rows", sizes_.addends);
    writer_.size("gathered_channels", channels_of(gather.output.view));
    writer_.size("gathering_planes", layout_.gathering_planes);
    writer_.real("gathered_share", is_mean ? 1.0F / sizes_.addends : 1);
    writer_.load_by_row("load_input", gather.inputs[0], LoadAs::kValues);
    writer_.epilogue("finish_gathering", gather.epilogue);
  }

  // The last stage has the kernel's own epilogue and store.
  void write_finish(const char* name, const Task& stage) {
    if (&stage == &task_) {
      writer_.function(name, "finish(ARGS, $1, $2, $3); return 0;");
    } else {
      writer_.epilogue(name, stage.epilogue);
    }
  }

  std::string weights_of(const Task* stage, int64_t width, int64_t step) {
    if (stage == nullptr) return "(float4)0";
    Constant weights = stage->inputs[1].constant.value_or(Constant());
    Shape shape = weights.view.shape;
    shape.insert(shape.begin(), 6 - shape.size(), 1);
    weights.view = weights.view.broadcast_to(shape);
    const Packing panels{{target_.of(*stage).float_type()}, Packing::Layout::kPanels, width, step};
    return Accessor::packed(writer_.arguments(), weights, panels)
        .vector_at(4, "$2", LoadAs::kValues);
  }

  void write_products() {
    const int64_t slice = 4 * layout_.slice_quads;
    const std::string expansion = weights_of(block_.expand, slice, 4);
    const std::string projection = weights_of(block_.project, 4 * sizes_.output_quads, slice);
    writer_.returns("load_weights", cat("$1 == EXPANSION ? ", expansion, " : ", projection));
    writer_.constant("ROWS", strip_rows_);
    writer_.constant("CONVOLVES", sizes_.convolves);

    const auto number = [&](int64_t value) { return sizes_.convolves ? word(value) : "0"; };
    const auto& [down, across] = sizes_.filter;
    const int64_t pitch = pitch_of(layout_.input_quads);
    const int64_t line = layout_.input.width * pitch;
    const int64_t pointwise =
        sizes_.convolves ? block_.expand->as<op::Conv>()->pointwise_channels : 0;
    writer_.record("filter_of", "Filter",
                   {{"width", sizes_.convolves ? divisor(across.size) : kDivisorOfOne},
                    {"row_down", number(down.stride * line)},
                    {"row_across", number(across.stride * pitch)},
                    {"tap_down", number(down.dilation * line)},
                    {"tap_across", number(across.dilation * pitch)},
                    {"pointwise_channels", number(pointwise)},
                    {"middle_step", number(down.size * across.size / 2 * layout_.input_quads)}});
  }

  void write_product(const char* name, const BlockLayout::Product& product) {
    writer_.record(name, "Product",
                   {{"rows", word(product.rows)},
                    {"steps", word(product.steps)},
                    {"part", word(product.part)},
                    {"planes", word(product.planes)},
                    {"strips", divisor(product.strips)},
                    {"quads", divisor(product.quads)}});
  }

  void write_expansion() {
    writer_.constant("EXPANDED_ROWS", layout_.expansion.strip_rows);
    write_product("expansion_of", layout_.expansion);
    write_finish("finish_expansion", *block_.expand);
  }

  void write_window() {
    const Task& window = *block_.window;
    const auto* conv = window.as<op::Conv>();
    writer_.constant("WINDOW_HEIGHT", sizes_.window[0].size);
    writer_.constant("WINDOW_WIDTH", sizes_.window[1].size);
    writer_.constant("MAXIMUM", conv == nullptr);
    writer_.real("pad_value", conv != nullptr ? conv->pad_value : -INFINITY);
    if (conv != nullptr) {
      writer_.load_by_row("load_filter", window.inputs[1], LoadAs::kValues);
    } else {
      writer_.returns("load_filter", "0");
    }
    write_finish("finish_window", window);
  }

  void write_mean() {
    writer_.real("pixel_share", 1.0F / sizes_.tiled.area());
    writer_.constant("KEEPS", task_.kept.has_value());
    writer_.function("keep", task_.kept ? writer_.store_by_row(*task_.kept) : "");
  }

  void write_projection() {
    write_product("projection_of", layout_.projection);
    writer_.size("output_rows", sizes_.images * sizes_.tiled.area());
    if (sizes_.expands && block_.window && !sizes_.convolves) {
      writer_.size("adds_input", task_.adds_input);
    } else {
      writer_.returns("adds_input", "0");
    }
  }

  const Task& task_;
  const Target& target_;
  Chain block_;
  BlockSizes sizes_;
  BlockLayout layout_;
  int strip_rows_;
  KernelWriter writer_;
};

KernelCall write(const Task& task, const Target& target, const Parameters& parameters) {
  return BlockWriter(task, target, parameters).write();
}

}  // namespace

Variant block_variant() {
  return {"block", {"group", "rows", "tile_height", "tile_width"}, offer, write};
}

}  // namespace clpace
