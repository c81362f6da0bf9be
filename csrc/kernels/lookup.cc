// Kernels in which the data decides where to read and write.
#include <algorithm>

#include "base/text.h"
#include "kernels/expression.h"
#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {
namespace {

// name(i): the operand's element i, in row-major order.
void load_numbered(KernelWriter& writer, const std::string& name, const Operand& operand) {
  Arguments& arguments = writer.arguments();
  const std::string at = arguments.offset(operand.view, "$1");
  writer.returns(name, Accessor::reading(arguments, operand).element(at));
}

KernelCall finish_by_quads(KernelWriter writer, const Task& task, std::string_view file,
                           int group_size) {
  const View& out = task.output.view;
  writer.output(task);
  return std::move(writer).finish_flat(file, group_size, element_count(rows_of(out).shape),
                                       channels_of(out));
}

KernelCall write_scatter(const Task& task, const Target& target, const Parameters& parameters) {
  const std::optional<Fn> combine = task.as<op::Scatter>()->combine;
  const DType type = task.inputs[0].format.value_type();
  KernelWriter writer(target);
  writer.load_by_row("load_data", task.inputs[0], LoadAs::kValues);
  writer.load_by_row("load_update", task.inputs[1], LoadAs::kValues);
  load_numbered(writer, "target_of", task.inputs[2]);
  load_numbered(writer, "sorted_update", task.inputs[3]);
  writer.size("update_count", task.inputs[1].shape()[0]);
  writer.returns("combine", combine ? expression(*combine, type, type, {"$1", "$2"}) : "$2");
  return finish_by_quads(std::move(writer), task, "scatter.cl", parameters[0]);
}

KernelCall write_merge(const Task& task, const Target& target, const Parameters& parameters) {
  const op::Merge& merge = *task.as<op::Merge>();
  const Operand& keys = task.inputs[0];
  const Operand& candidates = task.inputs.back();
  const Size items = element_count(candidates.shape());
  const DType type = keys.format.value_type();

  KernelWriter writer(target);
  writer.type("Key", computed_type(type));
  writer.returns("is_number", is_float(type) ? "!isnan($1)" : "true");
  writer.size("descending", merge.descending);
  load_numbered(writer, "load_key", keys);
  if (task.inputs.size() == 1) {
    writer.returns("position_of", "$2");
  } else {
    load_numbered(writer, "position_of", candidates);
  }
  writer.size("item_count", items);
  writer.size("keys_per_row", keys.shape()[1]);
  writer.divisor("candidates_per_row", candidates.shape()[1]);
  writer.size("results_per_row", task.output.shape()[1]);
  writer.divisor("run_length", merge.run);
  writer.divisor("group_length", merge.group);
  writer.size("kept_per_group", merge.kept);
  writer.output(task);
  return std::move(writer).finish("merge.cl", parameters[0],
                                  {ceil_div(items, parameters[0]), 1, 1});
}

// Rounded up, so that models share a kernel.
int64_t room_for_boxes(const Task& task) { return round_up(task.output.shape()[1], 32); }

void offer_suppress(const Variant& variant, const Task& task, const Target& target,
                    std::vector<Choice>& choices) {
  if (task.as<op::Suppress>() &&
      (room_for_boxes(task) + 1) * 16 <= target.device.local_memory_bytes) {
    offer_group_sizes({&variant, {}, 1}, target, choices);
  }
}

KernelCall write_suppress(const Task& task, const Target& target, const Parameters& parameters) {
  const op::Suppress& suppress = *task.as<op::Suppress>();
  KernelWriter writer(target);
  writer.constant("ROOM", room_for_boxes(task));
  writer.load_by_row("load_box", task.inputs[0], LoadAs::kValues);
  load_numbered(writer, "load_score", task.inputs[1]);
  load_numbered(writer, "sorted_box", task.inputs[2]);
  writer.size("box_count", task.inputs[0].shape()[0]);
  writer.size("most_kept", task.output.shape()[1]);
  writer.real("least_score", suppress.least_score);
  writer.real("most_overlap", suppress.most_overlap);
  writer.output(task);
  return std::move(writer).finish("suppress.cl", parameters[0], {task.output.shape()[0], 1, 1});
}

KernelCall write_warp(const Task& task, const Target& target, const Parameters& parameters) {
  const op::Warp& warp = *task.as<op::Warp>();
  const View& in = task.inputs[0].view;
  const size_t rank = in.shape.size();
  View images{task.output.shape(), Shape(rank, 0)};
  images.strides[0] = in.strides[0];

  KernelWriter writer(target);
  Arguments& arguments = writer.arguments();
  writer.constant("TAPS", warp.taps());
  writer.constant("IS_VOLUME", rank == 5);
  writer.size("has_zeros_outside", warp.outside == op::Warp::Outside::kZero);
  writer.size("is_mirrored", warp.outside == op::Warp::Outside::kMirror);
  writer.size("aligns_corners", warp.align_corners);
  size_t axis = rank - 1;
  for (const char* name : {"x_axis", "y_axis", "z_axis"}) {
    --axis;
    writer.record(
        name, "Axis",
        {{"size", arguments.word(in.shape[axis])}, {"stride", arguments.word(in.strides[axis])}});
  }
  writer.offsets("image_offset", rows_of(images));
  writer.load("load_pixel", task.inputs[0]);
  writer.load_by_row("load_point", task.inputs[1], LoadAs::kValues);
  return finish_by_quads(std::move(writer), task, "warp.cl", parameters[0]);
}

}  // namespace

Variant scatter_variant() { return {"scatter", {"group"}, offer_for<op::Scatter>, write_scatter}; }
Variant merge_variant() { return {"merge", {"group"}, offer_for<op::Merge>, write_merge}; }
Variant suppress_variant() { return {"suppress", {"group"}, offer_suppress, write_suppress}; }
Variant warp_variant() { return {"warp", {"group"}, offer_for<op::Warp>, write_warp}; }

}  // namespace clpace
