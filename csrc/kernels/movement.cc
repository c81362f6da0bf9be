// Kernels in which each result comes from one element of each operand.
#include <algorithm>

#include "base/text.h"
#include "kernels/effort.h"
#include "kernels/variant.h"
#include "kernels/writer.h"

namespace clpace {
namespace {

KernelCall finish_over_output(KernelWriter writer, const Task& task, std::string_view file,
                              int group_size) {
  writer.output(task);
  const View& out = task.output.view;
  return std::move(writer).finish_flat({file}, group_size, element_count(rows_of(out).shape),
                                       channels_of(out));
}

// Follows the output's order in memory, and makes rows as long as all the operands allow.
Task with_long_rows(const Task& original) {
  const View& out = original.output.view;
  Axes order = identity_order(out.shape.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return out.strides[a] > out.strides[b]; });
  Task task = reindex_output(original, [&](const View& view) { return view.transposed(order); });

  for (Shape shape = task.output.shape(); shape.size() > 1;) {
    shape[shape.size() - 2] *= shape.back();
    shape.pop_back();
    const auto merges = [&](const Operand& operand) { return operand.view.reshaped(shape); };
    const auto& operands = task.tail.operands;
    if (!merges(task.output) || !std::all_of(operands.begin(), operands.end(), merges)) break;
    task =
        reindex_output(task, [&](const View& view) { return view.reshaped(shape).value_or(view); });
  }
  return task;
}

void offer_map(const Variant& variant, const Task& task, const Target& target,
               std::vector<Choice>& choices) {
  if (task.op) return;
  const int64_t quads = ceil_div(element_count(task.output.shape()), 4);
  const Effort effort = Effort::flat(quads, 1, task.tail.operands.size());
  offer_group_sizes({&variant, {}, effort.nanoseconds_on(target.device)}, target, choices);
}

KernelCall write_map(const Task& task, const Target&, const Parameters& parameters) {
  return finish_over_output({}, with_long_rows(task), "map.cl", parameters[0]);
}

// A view whose offset is the coordinate along one axis.
View coordinate(const Shape& shape, size_t axis) {
  View view{shape, std::vector<int64_t>(shape.size(), 0)};
  view.strides[axis] = 1;
  return rows_of(view);
}

KernelCall write_pad(const Task& task, const Target&, const Parameters& parameters) {
  const op::Pad& pad = *task.as<op::Pad>();
  const View& in = task.inputs[0].view;
  const Shape& out = task.output.shape();
  KernelWriter writer;
  writer.input("in", task.inputs[0]);
  writer.real("PAD_VALUE", pad.value);
  writer.define("WHOLE_QUADS", pad.before.back() % 4 == 0 && in.shape.back() % 4 == 0);
  writer.size("CHANNELS_BEFORE", pad.before.back());
  writer.size("IN_CHANNELS", in.shape.back());
  writer.size("CHANNEL_STRIDE", in.strides.back());

  std::string inside = "true";
  int64_t skipped = 0;
  for (size_t axis = 0; axis + 1 < out.size(); ++axis) {
    if (out[axis] == in.shape[axis]) continue;
    writer.indexer(cat("POSITION", axis), coordinate(out, axis));
    writer.size(cat("BEFORE", axis), pad.before[axis]);
    writer.size(cat("SIZE", axis), in.shape[axis]);
    inside += cat(" && INSIDE(POSITION", axis, "(row) - BEFORE", axis, ", SIZE", axis, ")");
    skipped += pad.before[axis] * in.strides[axis];
  }
  writer.macro("ROW_INSIDE(row)", cat('(', inside, ')'));
  writer.indexer("unshifted", rows_of({out, in.strides}));
  writer.size("SKIPPED", static_cast<int32_t>(skipped));
  writer.macro("ROW_OFFSET(row)", "(int)((uint)unshifted(row) - SKIPPED)");
  return finish_over_output(std::move(writer), task, "pad.cl", parameters[0]);
}

KernelCall write_gather(const Task& task, const Target&, const Parameters& parameters) {
  const size_t axis = task.as<op::Gather>()->axis;
  const View& data = task.inputs[0].view;
  const Shape& out = task.output.shape();
  View first_slice{out, data.strides};
  first_slice.strides[axis] = 0;

  KernelWriter writer;
  writer.input("in", task.inputs[0]);
  writer.indexer("in_row", rows_of(first_slice));
  writer.input("index", task.inputs[1]);
  writer.indexer("index_number", coordinate(out, axis));
  writer.size("INDEX_STRIDE", task.inputs[1].view.strides[0]);
  writer.size("LIMIT", data.shape[axis]);
  writer.size("AXIS_STRIDE", data.strides[axis]);
  writer.define("ALONG_CHANNELS", axis + 1 == out.size());
  if (task.fault) {
    writer.flag("fault", *task.fault);
  } else {
    writer.macro("fault_set()", "");
  }
  return finish_over_output(std::move(writer), task, "gather.cl", parameters[0]);
}

}  // namespace

Variant map_variant() { return {"map", {"group"}, offer_map, write_map}; }
Variant pad_variant() { return {"pad", {"group"}, offer_for<op::Pad>, write_pad}; }
Variant gather_variant() { return {"gather", {"group"}, offer_for<op::Gather>, write_gather}; }

}  // namespace clpace
